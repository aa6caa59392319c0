import pytest

from gitops_ctl.config.settings import read_settings
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.model.diagnostics import Fatal, InvalidRepo


def settings(tmp_path, text):
    (tmp_path / "gitops.yaml").write_text(text)
    return read_settings(WorkingTree(tmp_path))


def test_no_file_an_empty_one_and_empty_fields_give_the_defaults(tmp_path):
    default = read_settings(WorkingTree(tmp_path))
    assert (default.name, default.rendered, default.specs[0].path) == (None, "rendered", "specs")
    assert settings(tmp_path, "# nothing yet\n") == default
    assert settings(tmp_path, "---\nspecs:\npatches:\nprune:\n  allow:\nclusters:\n---\n") == default


def test_a_misnamed_file_is_not_taken_for_none(tmp_path):
    (tmp_path / "gitops.yml").write_text("name: a")
    with pytest.raises(InvalidRepo, match=r"rename it to gitops\.yaml"):
        read_settings(WorkingTree(tmp_path))


def test_a_cluster_adds_to_the_shared_settings(tmp_path):
    shared = settings(
        tmp_path,
        """
name: platform
specs: [./specs/]
prune: {allow: [Namespace/a]}
kubernetesVersion: v1.33.2
notify: [platform]
clusters:
  prod:
    context: prod-eu
    kubernetesVersion: "1.30"
    notify: [pager]
    specs: ['clusters\\prod']
    prune: {allow: [Namespace/b]}
  staging:
""",
    )
    prod = shared.for_cluster("prod")
    assert [entry.path for entry in prod.specs] == ["specs", "clusters/prod"]
    assert (prod.cluster, prod.context, prod.rendered) == ("prod", "prod-eu", "rendered/prod")
    assert prod.allow == ("Namespace/a", "Namespace/b")
    assert shared.for_cluster("staging").allow == ("Namespace/a",)
    assert (prod.kubernetes_version, prod.notify) == ("1.30", ("platform", "pager"))
    assert shared.for_cluster("staging").kubernetes_version == "1.33"
    for wrong in (None, "qa"):
        with pytest.raises(Fatal, match="prod, staging"):
            shared.for_cluster(wrong)
    with pytest.raises(Fatal, match="no `clusters`"):
        settings(tmp_path, "name: a").for_cluster("prod")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("nmae: a", "1:1: unknown field `nmae` in the document (did you mean `name`?)"),
        ("name: My Repo", "not a valid name"),
        (f"name: {'a' * 41}", "at most 40"),
        ("name: 2048", "quote it"),
        ("- specs", "must be a mapping"),
        ("name: a\n---\nname: b", "3:1: the settings must be one document"),
        ("specs: specs", "must be a list"),
        ("specs: [../other]", "outside"),
        ("specs: [a/../../other]", "outside"),
        ("specs: [/etc]", "outside"),
        ("specs: ['C:\\specs']", "outside"),
        ("specs: ['teams/a*']", "use one `*`"),
        ("specs: ['*/*']", "use one `*`"),
        ("rendered: out/*", "wildcards"),
        ("specs: [{path: a, namespaces: [$folder]}]", "needs a `*`"),
        ("specs: [{path: a/*, name: a}]", "a name of its own"),
        ("specs: [a, {path: b, name: a}]", "two apps are named `a`"),
        ("specs: [{path: a, namespace: b, namespaces: [a]}]", "not one of `namespaces`"),
        ("context: a\nclusters: {prod: }", "move it under a cluster"),
        ("patches: [{target: {kind: A, name: }, patch: []}]", "`name` is empty"),
        ("specs: [a, a/]", "listed twice"),
        ("specs: [{path: a, namespace: [a]}]", "must be text, not a list"),
        ("specs: [{path: a, namespaces: []}]", "must not be empty"),
        ("specs: [{path: a, namespaces: }]", "`namespaces` is empty"),
        ("specs: [{namespaces: [a]}]", "specs[0].path is required"),
        ("kubernetesVersion: 1.30", "quote it"),
        ("remotes: [charts.example.com]", "the start of a URL"),
        ("ignore: [{target: {kind: A}}]", "nothing to ignore"),
        ("ignore: [{target: {kind: A}, paths: [spec.replicas]}]", "JSON Pointer"),
        ("prune: {disposable: [scaledobjects]}", "must be a kind"),
        ("specs: [{path: a, allow: [LimitRange]}]", "only an entry with `namespaces`"),
        ("specs: [{path: a, namespaces: [a], allow: [ClusterRole]}]", "nothing cluster-scoped"),
        ("specs: [{path: a, forEachTeam: }]", "write `{}` for all teams"),
        ("specs: [{path: a, forEachTeam: {}, namespace: a}]", "from the teams"),
        ("rendered: .git/hooks", "outside"),
        ("rendered: .", "folder of its own"),
        ("rendered: Specs", "folder of its own"),
        ("requireRendered: 'false'", "true or false"),
        ("prune: {allow: [old-team]}", "Kind/name"),
        ("prune: {allow: [namespace/old]}", "Kind/name"),
        ("prune: {allow: [PersistentVolumeClaim/cache]}", "PersistentVolumeClaim/namespace/name"),
        ("patches: [{target: {name: a}, patch: []}]", "target.kind is required"),
        (
            "patches: [{target: {kind: A}, patch: [{op: replce, path: /a, value: 1}]}]",
            "did you mean `replace`?",
        ),
        ("patches: [{target: {kind: A}, patch: [{op: add, path: /a}]}]", "need a `value`"),
        ("clusters: [prod]", "must be a mapping"),
        ("clusters: {../prod: {}}", "not a valid name"),
        ("specs: [prod/shop]\nclusters: {prod: {specs: [prod]}}", "which all clusters share"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(tmp_path, text, words):
    with pytest.raises(InvalidRepo) as raised:
        settings(tmp_path, text)
    assert words in str(raised.value)
    assert len(raised.value.diagnostics) == 1


def test_a_webhook_pasted_for_a_channel_is_not_repeated(tmp_path):
    with pytest.raises(InvalidRepo, match="GITOPS_CTL_NOTIFY_") as raised:
        settings(tmp_path, "notify: [https://chat.example.com/hooks/t0ken]")
    assert "t0ken" not in repr(raised.value.diagnostics)


def test_all_mistakes_come_at_once(tmp_path):
    with pytest.raises(InvalidRepo) as raised:
        settings(tmp_path, "name: A\nspec: [a]\nprune: {allow: [x]}")
    assert [each.position.line for each in raised.value.diagnostics] == [1, 2, 3]
