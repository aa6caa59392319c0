"""Objects share their equal parts, and stay what they were."""

import json
import random

from gitops_ctl.kube.sharing import SharedParts

LOOKALIKES = [0, 1, 1.0, True, False, None, "1", "", "{}", "[]"]
PARTS = SharedParts()
PARTS.skip_none()


def some_map(pick, depth=3):
    def value():
        shape = pick.randrange(3) if depth else 0
        if not shape:
            return pick.choice(LOOKALIKES)
        inner = some_map(pick, depth - 1)
        return inner if shape == 1 else list(inner.values())

    return {name: value() for name in pick.sample("ab", pick.randrange(3))}


def test_sharing_changes_no_value_type_or_order():
    pick = random.Random(0)
    texts = [json.dumps(some_map(pick)) for _ in range(5000)]
    shared = [PARTS.shared(json.loads(text)) for text in texts]
    assert list(map(json.dumps, shared)) == texts


def test_objects_that_differ_share_the_parts_that_do_not():
    def decoded(image):
        return json.loads(json.dumps({"spec": {"image": image, "ports": [{"port": 80}]}}))

    _, *objects = (PARTS.shared(decoded(image)) for image in "abcd")
    assert len({id(obj["spec"]["ports"]) for obj in objects}) < len(objects)
