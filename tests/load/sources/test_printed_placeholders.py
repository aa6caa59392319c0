"""`render` never hands kubectl a known text in place of a chart's random value."""

import pytest

from tests.load.sources.making import MAP, PASSWORD, helm_chart, write_chart


@pytest.fixture
def printed(repo, cache):
    repo.write("specs/note.yaml", helm_chart("shop", "note", "../charts/note"))
    return lambda: repo.run("render", "--stdout", env={"GITOPS_CTL_CACHE_DIR": cache})


@pytest.mark.parametrize("value", ["randAlphaNum 16", "randAlphaNum 16 | sha256sum", "uuidv4 | b64enc"])
def test_a_random_value_outside_a_secret_is_refused_until_it_is_set(repo, printed, value):
    template = MAP.replace(".Values.text", f".Values.token | default ({value})")
    write_chart(repo, "charts/note", {"map": template})
    for result in (printed(), printed()):  # the second comes from the cache
        assert (result.returncode, result.stdout) == (1, ""), result
        assert "ConfigMap/shop/note has a placeholder for a random value in `data.text`" in result.stderr
    repo.write("specs/note.yaml", helm_chart("shop", "note", "../charts/note", values={"token": "chosen"}))
    assert "text: chosen" in printed().stdout


def test_a_random_secret_is_left_out_and_its_checksum_is_no_obstacle(repo, printed):
    write_chart(repo, "charts/note", PASSWORD)
    result = printed()
    assert result.returncode == 0, result
    assert "checksum/secret" in result.stdout and "xxrandomxx" not in result.stdout


SITE = """\
apiVersion: web.example.com/v1alpha1
kind: Website
metadata: {name: site}
spec:
  image: registry.example.com/site:1
  env: [{name: TOKEN, value: {{ randAlphaNum 16 }}}]
"""


def test_kubectl_applies_no_placeholder_from_the_rendered_folder(repo, cluster, tools):
    home = cluster.namespace()
    token = MAP.replace(".Values.text", "randAlphaNum 16").replace("{{ .Release.Name }}", "token")
    write_chart(repo, "charts/note", {"map": MAP, "token": token, "site": SITE})
    repo.write("specs/note.yaml", helm_chart(home, "note", "../charts/note"))
    assert repo.run("render").returncode == repo.run("render", "--check").returncode == 0
    assert "text: xxrandomxx" in repo.read(f"rendered/{home}/configmap-token.yaml")

    for flags in ([], ["--validate=false"], ["--server-side"]):
        applied = cluster.kubectl("apply", "-f", str(repo.path / "rendered" / home), *flags, check=False)
        assert applied.returncode == 1 and "configmap-token.yaml" in applied.stderr, applied
    assert cluster.get("ConfigMap", home, "note")
    assert not cluster.get("ConfigMap", home, "token") and not cluster.get("Deployment", home, "site")
