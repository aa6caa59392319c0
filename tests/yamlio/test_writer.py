import random

from gitops_ctl.yamlio import writer

PIECES = [*'":\\%{}[],#@-./ \né', '":"', "%b", "%s", "false", "Zblank7Z", "example", "v1", "0", "null"]


def random_text(pick):
    return "".join(pick.choices(PIECES, k=pick.randrange(5)))


def random_value(pick, depth):
    match pick.randrange(6 if depth else 3):
        case 0:
            return pick.choice([None, True, 0, -3, 1.5, 1e30, 2.0, 2**62])
        case 1 | 2:
            return pick.choice(["", "storefront"]) + random_text(pick)
        case 3:
            return [random_value(pick, depth - 1) for _ in range(pick.randrange(3))]
    return {random_text(pick): random_value(pick, depth - 1) for _ in range(pick.randrange(5))}


def test_filling_in_a_shape_gives_the_bytes_that_libyaml_would_write():
    pick = random.Random(7)
    for _ in range(5000):
        obj = {"kind": "Example", "spec": random_value(pick, 3)}
        assert writer.dump([obj]).encode() == writer._emitted(obj)


def test_objects_of_one_shape_keep_their_own_values():
    objects = [
        {"image": f"registry/site:{tag}", "name": name}
        for tag, name in (("1", "storefront"), ("2", "journal"))
    ]
    assert writer.dump(objects) == (
        "image: registry/site:1\nname: storefront\n---\nimage: registry/site:2\nname: journal\n"
    )
