import json

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.schema import json_schema
from tests.api.cases import BY_NAME


def test_an_editor_schema_is_plain_json_schema_for_a_whole_document():
    for kind in KINDS.values():
        schema = json_schema(kind)
        assert schema["properties"]["kind"] == {"const": kind.kind}
        assert schema["properties"]["apiVersion"] == {"const": kind.api_version}
        assert not any(word in json.dumps(schema) for word in ("x-kubernetes", "nullable", "\\\\Z"))


def test_an_editor_knows_fields_defaults_and_bounds():
    spec = json_schema(BY_NAME["Website"])["properties"]["spec"]
    assert (spec["required"], spec["additionalProperties"]) == (["image"], False)
    assert spec["properties"]["replicas"] == {
        "type": "integer",
        "description": "How many pods to run, unless `autoscale` is set.",
        "default": 1,
        "minimum": 0,
        "maximum": 10,
    }


def test_an_editor_accepts_the_spellings_that_only_git_may_use():
    cpu = json_schema(BY_NAME["TeamNamespace"])["properties"]["spec"]["properties"]["cpu"]
    assert cpu["type"] == ["string", "number"]
    bare, wrapped = json_schema(BY_NAME["Website"])["properties"]["spec"]["properties"]["selector"]["anyOf"]
    assert wrapped["properties"] == {"matchLabels": bare}
