"""Finding an image in a file and changing only that, however the file is written."""

import codecs
import random

import pytest
import yaml

from gitops_ctl.edit.image_reference import ImageReference
from gitops_ctl.edit.image_uses import uses
from gitops_ctl.edit.yaml_text import YamlText
from gitops_ctl.model.diagnostics import Fatal

DIGEST = "sha256:" + "a" * 64


def edited(data, image="shop/api:2", name="file.yaml"):
    text = YamlText(name, data if isinstance(data, bytes) else data.encode())
    result = text.with_values(dict(uses(text.documents, ImageReference.parse(image))))
    return result if isinstance(data, bytes) else result.decode()


@pytest.mark.parametrize(
    "template",
    [
        "image: shop/api:@   # pinned, not shop/api:0\n",
        "image: 'shop/api:@'",
        'a: {note: "é 🙂", image: "shop/api:@", b: 1}\n',
        "a: [{image: shop/api:@}]\n",
        "image:\n  shop/api:@\n",
        "image: >-\n  shop/api:@\nb: 1\n",
        "a: {image: &i !!str shop/api:@}\nb: {image: *i}\n",
        "a: &base\n  image: shop/api:@\nb:\n  <<: *base\n",
        "a: 1\n---\n# two\n---\nimage: docker.io/shop/api:@\n",
        "a: {image: shop/api:@}\nb: {image: shop/api-gateway:1}\nc: {image: other/shop/api:1}\n",
        "labels: {image: shop/api}\nimage: shop/api:@\n",
        "- {op: replace, path: /image, value: shop/api:@}\n- {op: test, path: /image, value: shop/api:1}\n",
        "images:\n- name: api\n  newName: shop/api\n  newTag: '@'\n- {name: shop/api, newName: b}\n",
        'image: {registry: docker.io, repository: shop/api, tag: "@"}\nsource: {repository: shop/api}\n',
        'image: shop/api\ntag: "@"\n',
        "patch: |\n  - op: add\n    path: /a/image\n    value: shop/api:@\n  - image: shop/api-b:1\n",
        "patch: '[{\"image\": \"shop/api:@\"}]'\nnote: 'image: shop/api:1'\n",
    ],
)
@pytest.mark.parametrize(
    ("start", "encoding", "newline"),
    [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n")],
)
def test_only_the_version_changes(template, start, encoding, newline):
    def saved(version):
        return start + template.replace("@", version).replace("\n", newline).encode(encoding)

    assert edited(saved("1")) == saved("2")


@pytest.mark.parametrize(
    ("before", "image", "after"),
    [
        ("image: nginx", "docker.io/library/nginx:2", "image: nginx:2"),
        (f"image: a.test:5000/b:1@{DIGEST}", "a.test:5000/b:2", "image: a.test:5000/b:2"),
        ("images: [{name: a, newTag: v1}]", "a:1.10", 'images: [{name: a, newTag: "1.10"}]'),
        ("images: [{name: a, newTag: v1}]", "a:1e3", 'images: [{name: a, newTag: "1e3"}]'),
        ("images: [{name: a}]", "a:v2", "images: [{name: a, newTag: v2}]"),
        ("images:\n  - name: a  # ours\nb: 1", "a:v2", "images:\n  - name: a  # ours\n    newTag: v2\nb: 1"),
        (
            "images:\n- name: a\n  newTag: v1",
            f"a@{DIGEST}",
            f'images:\n- name: a\n  newTag: ""\n  digest: {DIGEST}',
        ),
        (f"images: [{{name: a, digest: '{DIGEST}'}}]", "a:v2", "images: [{name: a, digest: '', newTag: v2}]"),
        ("image:\n  repository: a\n  tag:\nb: 1", "a:v2", "image:\n  repository: a\n  tag: v2\nb: 1"),
        ("image: {repository: a, tag: 1.0}", f"a:2@{DIGEST}", f"image: {{repository: a, tag: 2@{DIGEST}}}"),
    ],
)
def test_tags_and_digests_take_the_form_that_the_field_needs(before, image, after):
    assert edited(before, image) == after


def test_a_value_that_an_anchor_shares_with_another_field_is_refused():
    with pytest.raises(Fatal, match=r"file\.yaml:1:\d+: cannot change this value and nothing else"):
        edited("a: {repository: shop/api, tag: &v v1}\nb: {repository: shop/other, tag: *v}\n")


def test_any_layout_that_a_writer_produces_changes_in_the_version_alone():
    chance = random.Random(1)

    def tree(depth):
        if depth == 0:
            return chance.choice([{"image": "shop/api:old"}, {"image": "other:1"}, "naïve: #text\n", 1, None])
        children = [tree(depth - 1) for _ in range(chance.randint(1, 3))]
        return children if chance.random() < 0.5 else {f"key {n}": each for n, each in enumerate(children)}

    for _ in range(150):
        text = yaml.safe_dump_all(
            [tree(3), {"image": "shop/api:old"}],
            default_flow_style=chance.choice([True, False, None]),
            default_style=chance.choice([None, None, '"', "'"]),
            indent=chance.randint(2, 6),
            width=chance.choice([20, 200]),
            allow_unicode=chance.random() < 0.5,
        )
        assert edited(text, "shop/api:new") == text.replace("api:old", "api:new")
