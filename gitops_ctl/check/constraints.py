"""What the API server requires of built-in types beyond their fields' types, said in JSON Schema.

Kubernetes keeps these rules in code, so its published schemas lack them. Each one here must hold in every
release that we ship: a value that any of them accepts is allowed.
"""

from gitops_ctl.api.names import (
    DNS_LABEL,
    KEY_FORM,
    KEY_PATTERN,
    LABEL_RULE,
    LABEL_VALUE_PATTERN,
    SUBDOMAIN_PATTERN,
)
from gitops_ctl.check.constraint_notation import (
    ACROSS_FIELDS,
    between,
    choice,
    every,
    filled,
    has,
    implies,
    never,
    one_of,
    required,
    strict_choice,
    text,
    with_constraints,
)
from gitops_ctl.model.identity import Object

_REQUIRED = required()
_NATURAL, _POSITIVE = between(0), between(1)
_LABEL = text(DNS_LABEL.pattern, f"a short name: {LABEL_RULE}, at most 63")
_SUBDOMAIN = text(SUBDOMAIN_PATTERN, "a name of lower-case letters, digits, `-` and `.`", 253)
_HOST = text(rf"(\*\.)?{SUBDOMAIN_PATTERN}", "a host name in lower case, with no scheme, port or path", 253)
_LABEL_KEY = text(KEY_PATTERN, KEY_FORM)
_LABEL_VALUE = text(
    LABEL_VALUE_PATTERN, "up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"
)
_LABELS = {"propertyNames": _LABEL_KEY, **every(_LABEL_VALUE)}
_DATA_KEY = text("[-._a-zA-Z0-9]+", "a key of letters, digits, `-`, `_` and `.`", 253)
_PORT = between(1, 65535)
_PORT_NAME = text(
    "([0-9]+-?)*[a-z](-?[a-z0-9])*",
    "a number without quotes, or a port's name of lower-case letters, digits and `-`",
    15,
)
_PORT_OR_NAME = _PORT | _PORT_NAME
_PROTOCOL = choice("TCP UDP SCTP") | {"default": "TCP"}
_COUNT_OR_PERCENT = _NATURAL | {
    "pattern": "^[0-9]+%$",
    "x-expects": "a whole number without quotes, or like 25%",
}
_AT_MOST_ALL = _COUNT_OR_PERCENT | {
    "pattern": "^0*([0-9]{1,2}|100)%$",
    "x-expects": "a whole number without quotes, or from 0% to 100%",
}
_ID = between(0, 2**31 - 1)
_MODE = between(0, 0o777) | {"x-hint": "a file mode is octal: write 0644, not 644"}
_RELATIVE = {
    "not": {"type": "string", "pattern": r"^/|(^|/)\.\.(/|$)"},
    "x-expects": "a relative path without `..`",
}
_ACCESS_MODES = required(every(strict_choice("ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod")))
_AMOUNTS = every(_NATURAL)
_ZERO = [0, "0%"]

_SELECTOR_TERM = [
    implies(has(operator=["In", "NotIn"]), filled("values"), "this operator needs `values`", "operator"),
    never(
        {"allOf": [has(operator=["Exists", "DoesNotExist"]), filled("values")]},
        "this operator takes no `values`",
        "values",
    ),
]
_PROFILE = {
    "type": required(choice("RuntimeDefault Localhost Unconfined")),
    ACROSS_FIELDS: [
        implies(has(type="Localhost"), has("localhostProfile"), "`Localhost` needs a `localhostProfile`")
    ],
}
_SELECTING = {"minReadySeconds": _NATURAL, "selector": _REQUIRED, "template": _REQUIRED}
_REPLICATED = {**_SELECTING, "replicas": _NATURAL}
_WEBHOOK = {
    **dict.fromkeys(("name", "clientConfig", "admissionReviewVersions"), _REQUIRED),
    "sideEffects": required(choice("None NoneOnDryRun")),
    "failurePolicy": choice("Fail Ignore"),
    "matchPolicy": choice("Exact Equivalent"),
    "timeoutSeconds": between(1, 30),
}
_METRICS = {"Resource": "resource", "ContainerResource": "containerResource"} | {
    each: each.lower() for each in ("Pods", "Object", "External")
}

_BY_TYPE: dict[str, Object] = {
    "meta.ObjectMeta": {
        "labels": _LABELS,
        "finalizers": every(_LABEL_KEY | {"minLength": 1}),
        "annotations": {
            "propertyNames": text(
                f"({SUBDOMAIN_PATTERN.replace('a-z', 'a-zA-Z')}/)?{LABEL_VALUE_PATTERN}", KEY_FORM
            )
        },
    },
    "meta.LabelSelector": {"matchLabels": _LABELS},
    "meta.LabelSelectorRequirement": {
        "key": required(_LABEL_KEY),
        "operator": required(choice("In NotIn Exists DoesNotExist")),
        ACROSS_FIELDS: _SELECTOR_TERM,
    },
    # Pods
    "core.PodTemplateSpec": {"spec": _REQUIRED},
    "core.PodSpec": {
        "containers": _REQUIRED,
        "restartPolicy": choice("Always OnFailure Never"),
        "dnsPolicy": choice("ClusterFirst ClusterFirstWithHostNet Default None"),
        "nodeSelector": _LABELS,
        "activeDeadlineSeconds": _POSITIVE,
        **dict.fromkeys(("serviceAccountName", "priorityClassName", "runtimeClassName"), _SUBDOMAIN),
        **dict.fromkeys(("hostname", "subdomain"), _LABEL),
        ACROSS_FIELDS: [
            implies(has(dnsPolicy="None"), has("dnsConfig"), "`None` needs a `dnsConfig`", "dnsPolicy")
        ],
    },
    "core.Container": {
        "name": required(_LABEL),
        "image": required(text(r"\S(.*\S)?", "an image's name, with no space around it")),
        "imagePullPolicy": choice("Always IfNotPresent Never"),
        "terminationMessagePolicy": choice("File FallbackToLogsOnError"),
        "restartPolicy": choice("Always OnFailure Never"),
    },
    "core.ContainerPort": {
        "containerPort": required(_PORT),
        "hostPort": between(0, 65535),
        "name": _PORT_NAME | {"x-expects": "up to 15 lower-case letters, digits and `-`, with a letter"},
        "protocol": _PROTOCOL,
    },
    "core.EnvVar": {
        "name": required(text("[ -<>-~]+", "printable ASCII without `=`")),
        ACROSS_FIELDS: [
            never(filled("value", "valueFrom"), "set `value` or `valueFrom`, not both", "valueFrom")
        ],
    },
    "core.EnvVarSource": {
        ACROSS_FIELDS: [one_of("configMapKeyRef secretKeyRef fieldRef resourceFieldRef fileKeyRef")]
    },
    "core.EnvFromSource": {ACROSS_FIELDS: [one_of("configMapRef secretRef")]},
    **{
        f"core.{kind}KeySelector": {"name": required(_SUBDOMAIN), "key": required(_DATA_KEY)}
        for kind in ("ConfigMap", "Secret")
    },
    **{f"core.{kind}EnvSource": {"name": _REQUIRED} for kind in ("ConfigMap", "Secret")},
    "core.ObjectFieldSelector": {
        "fieldPath": required(
            text(
                r"metadata\.(name|namespace|uid|(labels|annotations)(\['.+'\])?)"
                r"|spec\.(nodeName|host|serviceAccountName)|status\.(hostIP|podIP)s?",
                "a field that a pod can read, such as metadata.name, spec.nodeName or status.podIP",
            )
        )
    },
    "core.ResourceFieldSelector": {
        "resource": required(
            text(r"(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)", "like limits.memory")
        )
    },
    "core.ResourceRequirements": {"requests": _AMOUNTS, "limits": _AMOUNTS},
    "core.Probe": {
        **dict.fromkeys(("initialDelaySeconds", "timeoutSeconds", "periodSeconds"), _NATURAL),
        **dict.fromkeys(("successThreshold", "failureThreshold"), _NATURAL),
        ACROSS_FIELDS: [one_of("httpGet tcpSocket exec grpc")],
    },
    "core.LifecycleHandler": {ACROSS_FIELDS: [one_of("exec httpGet sleep tcpSocket")]},
    "core.ExecAction": {"command": _REQUIRED},
    "core.HTTPGetAction": {"port": required(_PORT_OR_NAME), "scheme": choice("HTTP HTTPS")},
    "core.HTTPHeader": {"name": _REQUIRED},
    "core.TCPSocketAction": {"port": required(_PORT_OR_NAME)},
    "core.GRPCAction": {"port": required(_PORT)},
    "core.SecurityContext": {
        "runAsUser": _ID,
        "runAsGroup": _ID,
        "procMount": choice("Default Unmasked"),
        ACROSS_FIELDS: [
            never(
                has(privileged=True, allowPrivilegeEscalation=False),
                "a privileged container cannot have `allowPrivilegeEscalation: false`",
                "privileged",
            )
        ],
    },
    "core.PodSecurityContext": {
        **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _ID),
        "supplementalGroups": every(_ID),
        "fsGroupChangePolicy": choice("Always OnRootMismatch"),
    },
    "core.SeccompProfile": _PROFILE,
    "core.AppArmorProfile": _PROFILE,
    "core.VolumeMount": {
        "name": _REQUIRED,
        "mountPath": _REQUIRED,
        "subPath": _RELATIVE,
        "mountPropagation": choice("None HostToContainer Bidirectional"),
    },
    "core.Volume": {
        "name": required(_LABEL),
        ACROSS_FIELDS: [{"maxProperties": 2, "x-message": "a volume can have only one source"}],
    },
    "core.ConfigMapVolumeSource": {"name": _REQUIRED, "defaultMode": _MODE},
    "core.SecretVolumeSource": {"secretName": _REQUIRED, "defaultMode": _MODE},
    "core.ProjectedVolumeSource": {"defaultMode": _MODE},
    "core.KeyToPath": {"key": _REQUIRED, "path": required(_RELATIVE), "mode": _MODE},
    "core.PersistentVolumeClaimVolumeSource": {"claimName": _REQUIRED},
    "core.NFSVolumeSource": {"server": _REQUIRED, "path": required(text("/.*", "an absolute path"))},
    "core.HostPathVolumeSource": {
        "path": _REQUIRED,
        "type": choice("Directory DirectoryOrCreate File FileOrCreate Socket CharDevice BlockDevice"),
    },
    "core.Toleration": {
        "key": _LABEL_KEY,
        "value": _LABEL_VALUE | {"pattern": f"^({LABEL_VALUE_PATTERN}|-[0-9]+)?$"},
        "operator": choice("Equal Exists Lt Gt"),
        "effect": choice("NoSchedule PreferNoSchedule NoExecute"),
        ACROSS_FIELDS: [
            never({"allOf": [has(operator="Exists"), filled("value")]}, "`Exists` takes no `value`", "value"),
            implies(
                {"allOf": [{"not": filled("key")}]}, has(operator="Exists"), "set a `key`, or use `Exists`"
            ),
            implies(has("tolerationSeconds"), has(effect="NoExecute"), "this needs `effect: NoExecute`"),
        ],
    },
    "core.NodeSelector": {"nodeSelectorTerms": _REQUIRED},
    "core.NodeSelectorRequirement": {
        "key": required(_LABEL_KEY),
        "operator": required(choice("In NotIn Exists DoesNotExist Gt Lt")),
        ACROSS_FIELDS: _SELECTOR_TERM,
    },
    "core.PreferredSchedulingTerm": {"weight": required(between(1, 100))},
    "core.WeightedPodAffinityTerm": {"weight": required(between(1, 100)), "podAffinityTerm": _REQUIRED},
    "core.PodAffinityTerm": {"topologyKey": required(_LABEL_KEY)},
    "core.TopologySpreadConstraint": {
        "maxSkew": required(_POSITIVE),
        "topologyKey": _REQUIRED,
        "whenUnsatisfiable": required(choice("DoNotSchedule ScheduleAnyway")),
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
        "podManagementPolicy": choice("OrderedReady Parallel"),
    },
    "apps.DeploymentStrategy": {
        "type": choice("RollingUpdate Recreate"),
        ACROSS_FIELDS: [
            never(has("rollingUpdate", type="Recreate"), "`Recreate` takes no `rollingUpdate`", "type")
        ],
    },
    "apps.RollingUpdateDeployment": {
        "maxSurge": _COUNT_OR_PERCENT,
        "maxUnavailable": _AT_MOST_ALL,
        ACROSS_FIELDS: [
            never(has(maxSurge=_ZERO, maxUnavailable=_ZERO), "`maxSurge` and `maxUnavailable` are both 0")
        ],
    },
    "apps.DaemonSetUpdateStrategy": {"type": choice("RollingUpdate OnDelete")},
    "apps.StatefulSetUpdateStrategy": {"type": choice("RollingUpdate OnDelete Recreate")},
    "apps.RollingUpdateStatefulSetStrategy": {"partition": _NATURAL},
    "apps.StatefulSetPersistentVolumeClaimRetentionPolicy": dict.fromkeys(
        ("whenDeleted", "whenScaled"), choice("Retain Delete")
    ),
    "batch.JobSpec": {
        **dict.fromkeys(("parallelism", "completions", "backoffLimit"), _NATURAL),
        **dict.fromkeys(("activeDeadlineSeconds", "ttlSecondsAfterFinished"), _NATURAL),
        "completionMode": choice("NonIndexed Indexed"),
        "template": _REQUIRED,
    },
    "batch.CronJobSpec": {
        **dict.fromkeys(("schedule", "jobTemplate"), _REQUIRED),
        **dict.fromkeys(
            ("startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"), _NATURAL
        ),
        "concurrencyPolicy": choice("Allow Forbid Replace"),
    },
    "autoscaling.HorizontalPodAutoscalerSpec": {
        "scaleTargetRef": _REQUIRED,
        "minReplicas": _NATURAL,
        "maxReplicas": required(_POSITIVE),
    },
    "autoscaling.CrossVersionObjectReference": {"kind": _REQUIRED, "name": _REQUIRED},
    "autoscaling.MetricSpec": {
        "type": required(choice(" ".join(_METRICS))),
        ACROSS_FIELDS: [
            implies(has(type=kind), has(field), f"this type needs `{field}`", "type")
            for kind, field in _METRICS.items()
        ],
    },
    "autoscaling.ResourceMetricSource": {"name": _REQUIRED, "target": _REQUIRED},
    "autoscaling.MetricTarget": {
        "type": required(choice("Utilization Value AverageValue")),
        "averageUtilization": _POSITIVE,
        ACROSS_FIELDS: [
            {"minProperties": 2, "x-message": "set `averageUtilization`, `averageValue` or `value`"}
        ],
    },
    "autoscaling.HPAScalingRules": {
        "stabilizationWindowSeconds": between(0, 3600),
        "policies": {"minItems": 1},
        "selectPolicy": choice("Max Min Disabled"),
    },
    "autoscaling.HPAScalingPolicy": {
        "type": required(choice("Pods Percent")),
        "value": required(_POSITIVE),
        "periodSeconds": required(between(1, 1800)),
    },
    "policy.PodDisruptionBudgetSpec": {
        **dict.fromkeys(("minAvailable", "maxUnavailable"), _AT_MOST_ALL),
        "unhealthyPodEvictionPolicy": choice("IfHealthyBudget AlwaysAllow"),
        ACROSS_FIELDS: [
            never(has("minAvailable", "maxUnavailable"), "set `minAvailable` or `maxUnavailable`, not both")
        ],
    },
    # Networking
    "core.ServiceSpec": {
        "type": choice("ClusterIP NodePort LoadBalancer ExternalName"),
        "selector": _LABELS,
        "clusterIP": text("None|[0-9.]+|[0-9a-fA-F.]*:[0-9a-fA-F:.]*", "an IP address, or None"),
        "sessionAffinity": choice("None ClientIP"),
        **dict.fromkeys(("externalTrafficPolicy", "internalTrafficPolicy"), choice("Cluster Local")),
        "ipFamilyPolicy": choice("SingleStack PreferDualStack RequireDualStack"),
        ACROSS_FIELDS: [
            implies(
                has(type="ExternalName"), filled("externalName"), "this type needs `externalName`", "type"
            ),
            never(
                has(type=["NodePort", "LoadBalancer"], clusterIP="None"),
                "a Service of this type cannot be headless",
                "clusterIP",
            ),
        ],
    },
    "core.ServicePort": {
        "name": _LABEL,
        "port": required(_PORT),
        "targetPort": _PORT_OR_NAME | {"minimum": 0},
        "nodePort": between(0, 65535),
        "protocol": _PROTOCOL,
    },
    "networking.IngressSpec": {
        "ingressClassName": _SUBDOMAIN,
        ACROSS_FIELDS: [
            {
                "anyOf": [filled("rules"), has("defaultBackend")],
                "x-message": "set `rules` or `defaultBackend`",
            }
        ],
    },
    "networking.IngressRule": {"host": _HOST},
    "networking.IngressTLS": {"hosts": every(_HOST), "secretName": _SUBDOMAIN},
    "networking.HTTPIngressRuleValue": {"paths": _REQUIRED},
    "networking.HTTPIngressPath": {
        "path": text("/.*", "a path that starts with `/`"),
        "pathType": required(choice("Prefix Exact ImplementationSpecific")),
        "backend": _REQUIRED,
        ACROSS_FIELDS: [
            implies(has(pathType=["Prefix", "Exact"]), filled("path"), "this type needs a `path`", "pathType")
        ],
    },
    "networking.IngressBackend": {ACROSS_FIELDS: [one_of("service resource")]},
    "networking.IngressServiceBackend": {"name": required(_LABEL), "port": _REQUIRED},
    "networking.ServiceBackendPort": {
        "name": _PORT_NAME,
        "number": between(0, 65535),
        ACROSS_FIELDS: [
            {
                "oneOf": [filled("name"), {"required": ["number"], "properties": {"number": _POSITIVE}}],
                "x-message": "set exactly one of `name`, `number`",
            }
        ],
    },
    "networking.IngressClassSpec": {"controller": _REQUIRED},
    "networking.NetworkPolicySpec": {"policyTypes": every(strict_choice("Ingress Egress"))},
    "networking.NetworkPolicyPort": {"port": _PORT_OR_NAME, "endPort": _PORT, "protocol": _PROTOCOL},
    "networking.NetworkPolicyPeer": {
        ACROSS_FIELDS: [
            {
                "oneOf": [has("ipBlock"), {"anyOf": [has("podSelector"), has("namespaceSelector")]}],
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
        "volumeMode": choice("Filesystem Block"),
    },
    "core.VolumeResourceRequirements": {"requests": required({"required": ["storage"], **_AMOUNTS})},
    "core.PersistentVolumeSpec": {
        "accessModes": _ACCESS_MODES,
        "capacity": required({"required": ["storage"], **_AMOUNTS}),
        "persistentVolumeReclaimPolicy": choice("Retain Delete Recycle"),
        "storageClassName": _SUBDOMAIN,
        "volumeMode": choice("Filesystem Block"),
    },
    "storage.StorageClass": {
        "provisioner": _REQUIRED,
        "reclaimPolicy": choice("Delete Retain"),
        "volumeBindingMode": choice("Immediate WaitForFirstConsumer"),
    },
    "core.ResourceQuotaSpec": {
        "hard": {
            **_AMOUNTS,
            "propertyNames": text(
                r".+/.+|((requests|limits)\.)?(cpu|memory|ephemeral-storage)|(requests\.)?(storage|hugepages-.+)"
                r"|pods|services(\.nodeports|\.loadbalancers)?|configmaps|secrets|persistentvolumeclaims"
                "|replicationcontrollers|resourcequotas",
                "a resource that a quota knows, such as requests.cpu, pods or count/jobs.batch",
            ),
        }
    },
    "core.LimitRangeItem": {
        "type": required(
            text("Container|Pod|PersistentVolumeClaim|.+/.+", "Container, Pod or PersistentVolumeClaim")
        )
    },
    "scheduling.PriorityClass": {"preemptionPolicy": choice("PreemptLowerPriority Never")},
    # Access and extension
    "rbac.PolicyRule": {
        "verbs": _REQUIRED,
        ACROSS_FIELDS: [
            {
                "oneOf": [filled("apiGroups", "resources"), filled("nonResourceURLs")],
                "x-message": "a rule needs `apiGroups` and `resources`, or else `nonResourceURLs`",
            }
        ],
    },
    "rbac.RoleBinding": {"roleRef": _REQUIRED},
    "rbac.ClusterRoleBinding": {"roleRef": _REQUIRED},
    "rbac.RoleRef": {
        "apiGroup": choice("rbac.authorization.k8s.io"),
        "kind": required(choice("Role ClusterRole")),
        "name": _REQUIRED,
    },
    "rbac.Subject": {
        "apiGroup": choice("rbac.authorization.k8s.io"),
        "kind": required(choice("User Group ServiceAccount")),
        "name": _REQUIRED,
        ACROSS_FIELDS: [
            never(
                {"allOf": [has(kind="ServiceAccount"), filled("apiGroup")]},
                "a ServiceAccount has no `apiGroup`",
                "apiGroup",
            )
        ],
    },
    "admissionregistration.ValidatingWebhook": _WEBHOOK,
    "admissionregistration.MutatingWebhook": _WEBHOOK,
    "admissionregistration.WebhookClientConfig": {ACROSS_FIELDS: [one_of("service url")]},
    "admissionregistration.RuleWithOperations": {
        **dict.fromkeys(("apiGroups", "apiVersions", "resources"), _REQUIRED),
        "operations": required(every(strict_choice("CREATE UPDATE DELETE CONNECT *"))),
    },
    "apiextensions.CustomResourceDefinitionSpec": {
        **dict.fromkeys(("group", "names", "versions"), _REQUIRED),
        "scope": required(choice("Namespaced Cluster")),
    },
    "apiextensions.CustomResourceDefinitionNames": {"kind": _REQUIRED, "plural": required(_LABEL)},
    "apiextensions.CustomResourceDefinitionVersion": {"name": required(_LABEL), "schema": _REQUIRED},
}


def constrained(schema: Object) -> Object:
    """A type's schema with its constraints added."""
    entry = _BY_TYPE.get(schema["title"])
    return schema if entry is None else with_constraints(schema, entry)
