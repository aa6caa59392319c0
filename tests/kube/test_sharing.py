"""Objects share their equal parts, and stay what they were."""

import json

from hypothesis import given
from hypothesis import strategies as st

from gitops_ctl.kube.sharing import with_shared_parts

LOOKALIKES = st.sampled_from([0, 1, 1.0, True, False, None, "1", "", "{}", "[]"])
KEYS = st.sampled_from("ab")
VALUES = st.recursive(LOOKALIKES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner))


@given(st.lists(st.dictionaries(KEYS, VALUES)))
def test_sharing_changes_no_value_type_or_order(objects):
    texts = list(map(json.dumps, objects))
    shared = [with_shared_parts(json.loads(text)) for text in texts]
    assert list(map(json.dumps, shared)) == texts


def test_objects_that_differ_share_the_parts_that_do_not():
    def decoded(image):
        return json.loads(json.dumps({"spec": {"image": image, "ports": [{"port": 80}]}}))

    _, *objects = (with_shared_parts(decoded(image)) for image in "abcd")
    assert len({id(obj["spec"]["ports"]) for obj in objects}) < len(objects)
