"""Custom kinds against their CRD, in the repo or saved by `gitops-ctl schemas`."""

from tests.check.checking import validate
from tests.support.cluster import ApiFailure
from tests.support.specs import document

TEXT = {"type": "string"}
SPEC = {
    "type": "object",
    "required": ["size", "tier"],
    "properties": {
        "size": {"type": "integer", "minimum": 0, "exclusiveMinimum": True},
        "tier": {**TEXT, "enum": ["gold", "free"], "default": "free"},
        "description": {**TEXT, "pattern": "^[a-z]+$", "description": "What it is for."},
        "port": {"x-kubernetes-int-or-string": True, "anyOf": [{"type": "integer"}, TEXT]},
        "owner": {**TEXT, "nullable": True},
        "tags": {"type": "object", "additionalProperties": TEXT},
        "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": {"a": TEXT}},
        "users": {
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name"],
            "items": {"type": "object", "required": ["name"], "properties": {"name": TEXT}},
        },
    },
}


def crd(group, scope="Namespaced", spec=SPEC):
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    definition = {
        "group": group,
        "scope": scope,
        "names": {"kind": "Bucket", "plural": "buckets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return document(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", None, f"buckets.{group}", spec=definition
    )


def bucket(group, home="shop", name="a", version="v1", **spec):
    return document(f"{group}/{version}", "Bucket", home, name, spec={"size": 1, **spec})


def test_a_custom_resource_is_refused_exactly_when_the_server_refuses_it(repo, cluster):
    group, home = f"{cluster.unique('store')}.example.com", cluster.namespace()
    cluster.create(crd(group))
    accepted = 0
    for spec in (
        *({}, {"tier": "gold"}, {"port": 80}, {"port": "http"}, {"owner": None}, {"extra": {"b": [1]}}),
        *({"size": 0}, {"size": "1"}, {"tier": "gld"}, {"description": "A"}, {"port": True}, {"sise": 1}),
        *({"tags": {"1": 1}}, {"extra": {"a": 1}}, {"users": [{"name": "a"}] * 2}, {"users": [{}]}),
    ):
        ours = validate(repo, crd(group), bucket(group, home, **spec))
        try:
            accepted += bool(cluster.apply(bucket(group, home, **spec), dry_run=True))
            assert ours == [], spec
        except ApiFailure:
            assert [each.severity for each in ours] == ["error"], spec
    assert accepted == 6


def test_null_is_an_absent_field_and_an_unserved_version_names_the_served_one(repo):
    assert validate(repo, crd("a.io"), bucket("a.io", tags=None, tier=None)) == []
    (found,) = validate(repo, crd("a.io"), bucket("a.io", version="v1beta1"))
    assert found.hint == "use `a.io/v1`"


def test_a_malformed_crd_is_an_error_and_its_references_are_not_followed(repo):
    (found,) = validate(repo, crd("a.io", spec={"type": "objcet"}), bucket("a.io"))
    assert "malformed schema" in found.message
    assert validate(repo, crd("a.io", spec={"$ref": "#/absent"}), bucket("a.io")) == []


def test_a_kind_with_no_schema_gets_one_note_until_its_schema_is_saved(repo, cluster):
    group = f"{cluster.unique('store')}.example.com"
    repo.settings(specs=[{"path": "specs", "namespace": "shop"}])
    repo.write("specs/a.yaml", [bucket(group, None), bucket(group, None, "b", description="B")])
    repo.write(".schemas/specs.json", "{}")  # as `init` writes for editors
    result = repo.run("validate")
    assert (result.returncode, result.stdout) == (0, "Valid: 2 documents, 1 note.\n")
    assert repo.run("render").stderr == ""
    assert repo.run("schemas").returncode == 1

    cluster.create(crd(group, "Cluster"))
    cluster.list(f"Bucket.{group}")
    assert repo.run("schemas").stdout == "Saved 1 schema in .schemas/crds/.\n"
    saved = repo.path / f".schemas/crds/bucket.{group}.json"
    assert "What it is for" not in saved.read_text()
    assert [each.message for each in validate(repo)] == ["`description` must match `^[a-z]+$`"]
    assert "namespace" not in repo.run("render", "--stdout").stdout

    repo.write("specs/a.yaml", document("v1", "ConfigMap", None, "a"))
    assert (repo.run("schemas").returncode, saved.exists()) == (0, False)
    saved.write_text("<<<<<<< HEAD")
    assert [each.message for each in validate(repo)] == ["this is not a saved schema"]
