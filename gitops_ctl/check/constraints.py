"""What the API server requires of built-in types beyond their fields' types, said in JSON Schema.

Kubernetes keeps these rules in code, so its published schemas lack them. Each one here must hold in every
release that we ship: a value that any of them accepts is allowed. `x-expects`, `x-message` and
`x-hint` give the words of an error, and `x-at` the field that it points at.
"""

from gitops_ctl.api.names import DNS_LABEL, LABEL_RULE
from gitops_ctl.model.identity import Object

_ALSO = "+"  # in a type's entry: the constraints that span several fields


def _form(pattern: str, expects: str, longest: int | None = None) -> Object:
    """Text of this form, or empty: the server reads empty text as unset."""
    return {"pattern": f"^({pattern})?$", "x-expects": expects} | ({"maxLength": longest} if longest else {})


def _choice(words: str) -> Object:
    return {"enum": [*words.split(), ""]}


def _strictly(words: str) -> Object:
    return {"enum": words.split()}


def _between(least: int, most: int | None = None) -> Object:
    return {"minimum": least} | ({} if most is None else {"maximum": most})


def _needed(constraint: Object | None = None) -> Object:
    return {**(constraint or {}), "x-required": True, "minLength": 1, "minItems": 1}


def _each(constraint: Object) -> Object:
    """For a list's items, or a map's values."""
    return {"x-each": constraint}


def _has(*fields: str, **values: object) -> Object:
    """Matches an object with these fields, and with these values (or one of a list) in others."""
    choices = {name: {"enum": each if isinstance(each, list) else [each]} for name, each in values.items()}
    return {"required": [*fields, *values], "properties": choices}


def _filled(*fields: str) -> Object:
    return {
        "required": list(fields),
        "properties": {each: {"minLength": 1, "minItems": 1} for each in fields},
    }


def _never(condition: Object, message: str, at: str = "") -> Object:
    return {"not": {"type": "object", **condition}, "x-message": message, "x-at": at}


def _unless(condition: Object, needed: Object, message: str, at: str = "") -> Object:
    """An object that matches `condition` must also match `needed`."""
    return _never({**condition, "not": needed}, message, at)


def _one_of(fields: str) -> Object:
    message = f"set exactly one of {', '.join(f'`{each}`' for each in fields.split())}"
    return {"oneOf": [{"required": [each]} for each in fields.split()], "x-message": message}


_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DOMAIN = rf"{_PART}(\.{_PART})*"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY_FORM = "up to 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`"

_REQUIRED = _needed()
_NATURAL, _POSITIVE = _between(0), _between(1)
_LABEL = _form(DNS_LABEL.pattern, f"a short name: {LABEL_RULE}, at most 63")
_SUBDOMAIN = _form(_DOMAIN, "a name of lower-case letters, digits, `-` and `.`", 253)
_HOST = _form(rf"(\*\.)?{_DOMAIN}", "a host name in lower case, with no scheme, port or path", 253)
_LABEL_KEY = _form(f"({_DOMAIN}/)?{_WORD}", _KEY_FORM)
_LABEL_VALUE = _form(_WORD, "up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end")
_LABELS = {"propertyNames": _LABEL_KEY, **_each(_LABEL_VALUE)}
_DATA_KEY = _form("[-._a-zA-Z0-9]+", "a key of letters, digits, `-`, `_` and `.`", 253)
_PORT = _between(1, 65535)
_PORT_NAME = _form(
    "([0-9]+-?)*[a-z](-?[a-z0-9])*",
    "a number without quotes, or a port's name of lower-case letters, digits and `-`",
    15,
)
_PORT_OR_NAME = _PORT | _PORT_NAME
_PROTOCOL = _choice("TCP UDP SCTP") | {"default": "TCP"}
_COUNT_OR_PERCENT = _NATURAL | {
    "pattern": "^[0-9]+%$",
    "x-expects": "a whole number without quotes, or like 25%",
}
_AT_MOST_ALL = _COUNT_OR_PERCENT | {
    "pattern": "^0*([0-9]{1,2}|100)%$",
    "x-expects": "a whole number without quotes, or from 0% to 100%",
}
_ID = _between(0, 2**31 - 1)
_MODE = _between(0, 0o777) | {"x-hint": "a file mode is octal: write 0644, not 644"}
_RELATIVE = {
    "not": {"type": "string", "pattern": r"^/|(^|/)\.\.(/|$)"},
    "x-expects": "a relative path without `..`",
}
_ACCESS_MODES = _needed(_each(_strictly("ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod")))
_AMOUNTS = _each(_NATURAL)
_ZERO = [0, "0%"]

_SELECTOR_TERM = [
    _unless(_has(operator=["In", "NotIn"]), _filled("values"), "this operator needs `values`", "operator"),
    _never(
        {"allOf": [_has(operator=["Exists", "DoesNotExist"]), _filled("values")]},
        "this operator takes no `values`",
        "values",
    ),
]
_PROFILE = {
    "type": _needed(_choice("RuntimeDefault Localhost Unconfined")),
    _ALSO: [
        _unless(_has(type="Localhost"), _has("localhostProfile"), "`Localhost` needs a `localhostProfile`")
    ],
}
_SELECTING = {"minReadySeconds": _NATURAL, "selector": _REQUIRED, "template": _REQUIRED}
_REPLICATED = {**_SELECTING, "replicas": _NATURAL}
_WEBHOOK = {
    **dict.fromkeys(("name", "clientConfig", "admissionReviewVersions"), _REQUIRED),
    "sideEffects": _needed(_choice("None NoneOnDryRun")),
    "failurePolicy": _choice("Fail Ignore"),
    "matchPolicy": _choice("Exact Equivalent"),
    "timeoutSeconds": _between(1, 30),
}
_METRICS = {"Resource": "resource", "ContainerResource": "containerResource"} | {
    each: each.lower() for each in ("Pods", "Object", "External")
}

_BY_TYPE: dict[str, Object] = {
    "meta.ObjectMeta": {
        "labels": _LABELS,
        "finalizers": _each(_LABEL_KEY | {"minLength": 1}),
        "annotations": {"propertyNames": _form(f"({_DOMAIN.replace('a-z', 'a-zA-Z')}/)?{_WORD}", _KEY_FORM)},
    },
    "meta.LabelSelector": {"matchLabels": _LABELS},
    "meta.LabelSelectorRequirement": {
        "key": _needed(_LABEL_KEY),
        "operator": _needed(_choice("In NotIn Exists DoesNotExist")),
        _ALSO: _SELECTOR_TERM,
    },
    # Pods
    "core.PodTemplateSpec": {"spec": _REQUIRED},
    "core.PodSpec": {
        "containers": _REQUIRED,
        "restartPolicy": _choice("Always OnFailure Never"),
        "dnsPolicy": _choice("ClusterFirst ClusterFirstWithHostNet Default None"),
        "nodeSelector": _LABELS,
        "activeDeadlineSeconds": _POSITIVE,
        **dict.fromkeys(("serviceAccountName", "priorityClassName", "runtimeClassName"), _SUBDOMAIN),
        **dict.fromkeys(("hostname", "subdomain"), _LABEL),
        _ALSO: [
            _unless(_has(dnsPolicy="None"), _has("dnsConfig"), "`None` needs a `dnsConfig`", "dnsPolicy")
        ],
    },
    "core.Container": {
        "name": _needed(_LABEL),
        "image": _needed(_form(r"\S(.*\S)?", "an image's name, with no space around it")),
        "imagePullPolicy": _choice("Always IfNotPresent Never"),
        "terminationMessagePolicy": _choice("File FallbackToLogsOnError"),
        "restartPolicy": _choice("Always OnFailure Never"),
    },
    "core.ContainerPort": {
        "containerPort": _needed(_PORT),
        "hostPort": _between(0, 65535),
        "name": _PORT_NAME | {"x-expects": "up to 15 lower-case letters, digits and `-`, with a letter"},
        "protocol": _PROTOCOL,
    },
    "core.EnvVar": {
        "name": _needed(_form("[ -<>-~]+", "printable ASCII without `=`")),
        _ALSO: [_never(_filled("value", "valueFrom"), "set `value` or `valueFrom`, not both", "valueFrom")],
    },
    "core.EnvVarSource": {
        _ALSO: [_one_of("configMapKeyRef secretKeyRef fieldRef resourceFieldRef fileKeyRef")]
    },
    "core.EnvFromSource": {_ALSO: [_one_of("configMapRef secretRef")]},
    **{
        f"core.{kind}KeySelector": {"name": _needed(_SUBDOMAIN), "key": _needed(_DATA_KEY)}
        for kind in ("ConfigMap", "Secret")
    },
    **{f"core.{kind}EnvSource": {"name": _REQUIRED} for kind in ("ConfigMap", "Secret")},
    "core.ObjectFieldSelector": {
        "fieldPath": _needed(
            _form(
                r"metadata\.(name|namespace|uid|(labels|annotations)(\['.+'\])?)"
                r"|spec\.(nodeName|host|serviceAccountName)|status\.(hostIP|podIP)s?",
                "a field that a pod can read, such as metadata.name, spec.nodeName or status.podIP",
            )
        )
    },
    "core.ResourceFieldSelector": {
        "resource": _needed(
            _form(r"(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)", "like limits.memory")
        )
    },
    "core.ResourceRequirements": {"requests": _AMOUNTS, "limits": _AMOUNTS},
    "core.Probe": {
        **dict.fromkeys(("initialDelaySeconds", "timeoutSeconds", "periodSeconds"), _NATURAL),
        **dict.fromkeys(("successThreshold", "failureThreshold"), _NATURAL),
        _ALSO: [_one_of("httpGet tcpSocket exec grpc")],
    },
    "core.LifecycleHandler": {_ALSO: [_one_of("exec httpGet sleep tcpSocket")]},
    "core.ExecAction": {"command": _REQUIRED},
    "core.HTTPGetAction": {"port": _needed(_PORT_OR_NAME), "scheme": _choice("HTTP HTTPS")},
    "core.HTTPHeader": {"name": _REQUIRED},
    "core.TCPSocketAction": {"port": _needed(_PORT_OR_NAME)},
    "core.GRPCAction": {"port": _needed(_PORT)},
    "core.SecurityContext": {
        "runAsUser": _ID,
        "runAsGroup": _ID,
        "procMount": _choice("Default Unmasked"),
        _ALSO: [
            _never(
                _has(privileged=True, allowPrivilegeEscalation=False),
                "a privileged container cannot have `allowPrivilegeEscalation: false`",
                "privileged",
            )
        ],
    },
    "core.PodSecurityContext": {
        **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _ID),
        "supplementalGroups": _each(_ID),
        "fsGroupChangePolicy": _choice("Always OnRootMismatch"),
    },
    "core.SeccompProfile": _PROFILE,
    "core.AppArmorProfile": _PROFILE,
    "core.VolumeMount": {
        "name": _REQUIRED,
        "mountPath": _REQUIRED,
        "subPath": _RELATIVE,
        "mountPropagation": _choice("None HostToContainer Bidirectional"),
    },
    "core.Volume": {
        "name": _needed(_LABEL),
        _ALSO: [{"maxProperties": 2, "x-message": "a volume can have only one source"}],
    },
    "core.ConfigMapVolumeSource": {"name": _REQUIRED, "defaultMode": _MODE},
    "core.SecretVolumeSource": {"secretName": _REQUIRED, "defaultMode": _MODE},
    "core.ProjectedVolumeSource": {"defaultMode": _MODE},
    "core.KeyToPath": {"key": _REQUIRED, "path": _needed(_RELATIVE), "mode": _MODE},
    "core.PersistentVolumeClaimVolumeSource": {"claimName": _REQUIRED},
    "core.NFSVolumeSource": {"server": _REQUIRED, "path": _needed(_form("/.*", "an absolute path"))},
    "core.HostPathVolumeSource": {
        "path": _REQUIRED,
        "type": _choice("Directory DirectoryOrCreate File FileOrCreate Socket CharDevice BlockDevice"),
    },
    "core.Toleration": {
        "key": _LABEL_KEY,
        "value": _LABEL_VALUE | {"pattern": f"^({_WORD}|-[0-9]+)?$"},
        "operator": _choice("Equal Exists Lt Gt"),
        "effect": _choice("NoSchedule PreferNoSchedule NoExecute"),
        _ALSO: [
            _never(
                {"allOf": [_has(operator="Exists"), _filled("value")]}, "`Exists` takes no `value`", "value"
            ),
            _unless(
                {"allOf": [{"not": _filled("key")}]}, _has(operator="Exists"), "set a `key`, or use `Exists`"
            ),
            _unless(_has("tolerationSeconds"), _has(effect="NoExecute"), "this needs `effect: NoExecute`"),
        ],
    },
    "core.NodeSelector": {"nodeSelectorTerms": _REQUIRED},
    "core.NodeSelectorRequirement": {
        "key": _needed(_LABEL_KEY),
        "operator": _needed(_choice("In NotIn Exists DoesNotExist Gt Lt")),
        _ALSO: _SELECTOR_TERM,
    },
    "core.PreferredSchedulingTerm": {"weight": _needed(_between(1, 100))},
    "core.WeightedPodAffinityTerm": {"weight": _needed(_between(1, 100)), "podAffinityTerm": _REQUIRED},
    "core.PodAffinityTerm": {"topologyKey": _needed(_LABEL_KEY)},
    "core.TopologySpreadConstraint": {
        "maxSkew": _needed(_POSITIVE),
        "topologyKey": _REQUIRED,
        "whenUnsatisfiable": _needed(_choice("DoNotSchedule ScheduleAnyway")),
    },
    # Workloads
    **{
        name: {"spec": _REQUIRED}
        for name in (
            *("core.Pod", "core.Service", "core.PersistentVolume", "core.PersistentVolumeClaim"),
            *("apps.Deployment", "apps.DaemonSet", "apps.ReplicaSet", "apps.StatefulSet"),
            *("batch.Job", "batch.CronJob", "batch.JobTemplateSpec", "autoscaling.HorizontalPodAutoscaler"),
            *("networking.Ingress", "networking.IngressClass", "apiextensions.CustomResourceDefinition"),
        )
    },
    "apps.DeploymentSpec": {
        **_REPLICATED,
        "revisionHistoryLimit": _NATURAL,
        "progressDeadlineSeconds": _POSITIVE,
    },
    "apps.ReplicaSetSpec": _REPLICATED,
    "apps.DaemonSetSpec": {**_SELECTING, "revisionHistoryLimit": _NATURAL},
    "apps.StatefulSetSpec": {
        **_REPLICATED,
        "serviceName": _SUBDOMAIN,
        "podManagementPolicy": _choice("OrderedReady Parallel"),
    },
    "apps.DeploymentStrategy": {
        "type": _choice("RollingUpdate Recreate"),
        _ALSO: [
            _never(_has("rollingUpdate", type="Recreate"), "`Recreate` takes no `rollingUpdate`", "type")
        ],
    },
    "apps.RollingUpdateDeployment": {
        "maxSurge": _COUNT_OR_PERCENT,
        "maxUnavailable": _AT_MOST_ALL,
        _ALSO: [
            _never(_has(maxSurge=_ZERO, maxUnavailable=_ZERO), "`maxSurge` and `maxUnavailable` are both 0")
        ],
    },
    "apps.DaemonSetUpdateStrategy": {"type": _choice("RollingUpdate OnDelete")},
    "apps.StatefulSetUpdateStrategy": {"type": _choice("RollingUpdate OnDelete Recreate")},
    "apps.RollingUpdateStatefulSetStrategy": {"partition": _NATURAL},
    "apps.StatefulSetPersistentVolumeClaimRetentionPolicy": dict.fromkeys(
        ("whenDeleted", "whenScaled"), _choice("Retain Delete")
    ),
    "batch.JobSpec": {
        **dict.fromkeys(("parallelism", "completions", "backoffLimit"), _NATURAL),
        **dict.fromkeys(("activeDeadlineSeconds", "ttlSecondsAfterFinished"), _NATURAL),
        "completionMode": _choice("NonIndexed Indexed"),
        "template": _REQUIRED,
    },
    "batch.CronJobSpec": {
        **dict.fromkeys(("schedule", "jobTemplate"), _REQUIRED),
        **dict.fromkeys(
            ("startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"), _NATURAL
        ),
        "concurrencyPolicy": _choice("Allow Forbid Replace"),
    },
    "autoscaling.HorizontalPodAutoscalerSpec": {
        "scaleTargetRef": _REQUIRED,
        "minReplicas": _NATURAL,
        "maxReplicas": _needed(_POSITIVE),
    },
    "autoscaling.CrossVersionObjectReference": {"kind": _REQUIRED, "name": _REQUIRED},
    "autoscaling.MetricSpec": {
        "type": _needed(_choice(" ".join(_METRICS))),
        _ALSO: [
            _unless(_has(type=kind), _has(field), f"this type needs `{field}`", "type")
            for kind, field in _METRICS.items()
        ],
    },
    "autoscaling.ResourceMetricSource": {"name": _REQUIRED, "target": _REQUIRED},
    "autoscaling.MetricTarget": {
        "type": _needed(_choice("Utilization Value AverageValue")),
        "averageUtilization": _POSITIVE,
        _ALSO: [{"minProperties": 2, "x-message": "set `averageUtilization`, `averageValue` or `value`"}],
    },
    "autoscaling.HPAScalingRules": {
        "stabilizationWindowSeconds": _between(0, 3600),
        "policies": {"minItems": 1},
        "selectPolicy": _choice("Max Min Disabled"),
    },
    "autoscaling.HPAScalingPolicy": {
        "type": _needed(_choice("Pods Percent")),
        "value": _needed(_POSITIVE),
        "periodSeconds": _needed(_between(1, 1800)),
    },
    "policy.PodDisruptionBudgetSpec": {
        **dict.fromkeys(("minAvailable", "maxUnavailable"), _AT_MOST_ALL),
        "unhealthyPodEvictionPolicy": _choice("IfHealthyBudget AlwaysAllow"),
        _ALSO: [
            _never(_has("minAvailable", "maxUnavailable"), "set `minAvailable` or `maxUnavailable`, not both")
        ],
    },
    # Networking
    "core.ServiceSpec": {
        "type": _choice("ClusterIP NodePort LoadBalancer ExternalName"),
        "selector": _LABELS,
        "clusterIP": _form("None|[0-9.]+|[0-9a-fA-F.]*:[0-9a-fA-F:.]*", "an IP address, or None"),
        "sessionAffinity": _choice("None ClientIP"),
        **dict.fromkeys(("externalTrafficPolicy", "internalTrafficPolicy"), _choice("Cluster Local")),
        "ipFamilyPolicy": _choice("SingleStack PreferDualStack RequireDualStack"),
        _ALSO: [
            _unless(
                _has(type="ExternalName"), _filled("externalName"), "this type needs `externalName`", "type"
            ),
            _never(
                _has(type=["NodePort", "LoadBalancer"], clusterIP="None"),
                "a Service of this type cannot be headless",
                "clusterIP",
            ),
        ],
    },
    "core.ServicePort": {
        "name": _LABEL,
        "port": _needed(_PORT),
        "targetPort": _PORT_OR_NAME | {"minimum": 0},
        "nodePort": _between(0, 65535),
        "protocol": _PROTOCOL,
    },
    "networking.IngressSpec": {
        "ingressClassName": _SUBDOMAIN,
        _ALSO: [
            {
                "anyOf": [_filled("rules"), _has("defaultBackend")],
                "x-message": "set `rules` or `defaultBackend`",
            }
        ],
    },
    "networking.IngressRule": {"host": _HOST},
    "networking.IngressTLS": {"hosts": _each(_HOST), "secretName": _SUBDOMAIN},
    "networking.HTTPIngressRuleValue": {"paths": _REQUIRED},
    "networking.HTTPIngressPath": {
        "path": _form("/.*", "a path that starts with `/`"),
        "pathType": _needed(_choice("Prefix Exact ImplementationSpecific")),
        "backend": _REQUIRED,
        _ALSO: [
            _unless(
                _has(pathType=["Prefix", "Exact"]), _filled("path"), "this type needs a `path`", "pathType"
            )
        ],
    },
    "networking.IngressBackend": {_ALSO: [_one_of("service resource")]},
    "networking.IngressServiceBackend": {"name": _needed(_LABEL), "port": _REQUIRED},
    "networking.ServiceBackendPort": {
        "name": _PORT_NAME,
        "number": _between(0, 65535),
        _ALSO: [
            {
                "oneOf": [_filled("name"), {"required": ["number"], "properties": {"number": _POSITIVE}}],
                "x-message": "set exactly one of `name`, `number`",
            }
        ],
    },
    "networking.IngressClassSpec": {"controller": _REQUIRED},
    "networking.NetworkPolicySpec": {"policyTypes": _each(_strictly("Ingress Egress"))},
    "networking.NetworkPolicyPort": {"port": _PORT_OR_NAME, "endPort": _PORT, "protocol": _PROTOCOL},
    "networking.NetworkPolicyPeer": {
        _ALSO: [
            {
                "oneOf": [_has("ipBlock"), {"anyOf": [_has("podSelector"), _has("namespaceSelector")]}],
                "x-message": "set either `ipBlock`, or `podSelector` and `namespaceSelector`",
            }
        ]
    },
    "networking.IPBlock": {"cidr": _REQUIRED},
    # Storage and limits
    "core.PersistentVolumeClaimSpec": {
        "accessModes": _ACCESS_MODES,
        "resources": _REQUIRED,
        "storageClassName": _SUBDOMAIN,
        "volumeMode": _choice("Filesystem Block"),
    },
    "core.VolumeResourceRequirements": {"requests": _needed({"required": ["storage"], **_AMOUNTS})},
    "core.PersistentVolumeSpec": {
        "accessModes": _ACCESS_MODES,
        "capacity": _needed({"required": ["storage"], **_AMOUNTS}),
        "persistentVolumeReclaimPolicy": _choice("Retain Delete Recycle"),
        "storageClassName": _SUBDOMAIN,
        "volumeMode": _choice("Filesystem Block"),
    },
    "storage.StorageClass": {
        "provisioner": _REQUIRED,
        "reclaimPolicy": _choice("Delete Retain"),
        "volumeBindingMode": _choice("Immediate WaitForFirstConsumer"),
    },
    "core.ResourceQuotaSpec": {
        "hard": {
            **_AMOUNTS,
            "propertyNames": _form(
                r".+/.+|((requests|limits)\.)?(cpu|memory|ephemeral-storage)|(requests\.)?(storage|hugepages-.+)"
                r"|pods|services(\.nodeports|\.loadbalancers)?|configmaps|secrets|persistentvolumeclaims"
                "|replicationcontrollers|resourcequotas",
                "a resource that a quota knows, such as requests.cpu, pods or count/jobs.batch",
            ),
        }
    },
    "core.LimitRangeItem": {
        "type": _needed(
            _form("Container|Pod|PersistentVolumeClaim|.+/.+", "Container, Pod or PersistentVolumeClaim")
        )
    },
    "scheduling.PriorityClass": {"preemptionPolicy": _choice("PreemptLowerPriority Never")},
    # Access and extension
    "rbac.PolicyRule": {
        "verbs": _REQUIRED,
        _ALSO: [
            {
                "oneOf": [_filled("apiGroups", "resources"), _filled("nonResourceURLs")],
                "x-message": "a rule needs `apiGroups` and `resources`, or else `nonResourceURLs`",
            }
        ],
    },
    "rbac.RoleBinding": {"roleRef": _REQUIRED},
    "rbac.ClusterRoleBinding": {"roleRef": _REQUIRED},
    "rbac.RoleRef": {
        "apiGroup": _choice("rbac.authorization.k8s.io"),
        "kind": _needed(_choice("Role ClusterRole")),
        "name": _REQUIRED,
    },
    "rbac.Subject": {
        "apiGroup": _choice("rbac.authorization.k8s.io"),
        "kind": _needed(_choice("User Group ServiceAccount")),
        "name": _REQUIRED,
        _ALSO: [
            _never(
                {"allOf": [_has(kind="ServiceAccount"), _filled("apiGroup")]},
                "a ServiceAccount has no `apiGroup`",
                "apiGroup",
            )
        ],
    },
    "admissionregistration.ValidatingWebhook": _WEBHOOK,
    "admissionregistration.MutatingWebhook": _WEBHOOK,
    "admissionregistration.WebhookClientConfig": {_ALSO: [_one_of("service url")]},
    "admissionregistration.RuleWithOperations": {
        **dict.fromkeys(("apiGroups", "apiVersions", "resources"), _REQUIRED),
        "operations": _needed(_each(_strictly("CREATE UPDATE DELETE CONNECT *"))),
    },
    "apiextensions.CustomResourceDefinitionSpec": {
        **dict.fromkeys(("group", "names", "versions"), _REQUIRED),
        "scope": _needed(_choice("Namespaced Cluster")),
    },
    "apiextensions.CustomResourceDefinitionNames": {"kind": _REQUIRED, "plural": _needed(_LABEL)},
    "apiextensions.CustomResourceDefinitionVersion": {"name": _needed(_LABEL), "schema": _REQUIRED},
}


def constrained(schema: Object) -> Object:
    """A type's schema with its constraints added."""
    if (entry := _BY_TYPE.get(schema["title"])) is None:
        return schema
    fields, required = dict(schema["properties"]), []
    for name in (each for each in entry if each in fields):
        field = fields[name] = {**fields[name], **entry[name]}
        if field.pop("x-required", False):
            required.append(name)
        if each := field.pop("x-each", None):
            inner = "items" if "items" in field else "additionalProperties"
            field[inner] = {**field[inner], **each}
    spanning = {"allOf": entry[_ALSO]} if _ALSO in entry else {}
    return {**schema, "properties": fields, "required": required, **spanning}
