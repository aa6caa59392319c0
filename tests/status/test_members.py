from tests.support import specs
from tests.support.members import viewer_kubeconfig
from tests.support.waiting import eventually

BAD_IMAGE = "registry.example.com/unpullable:2"


def test_a_member_sees_what_happened_to_their_commit_and_nothing_of_other_teams(repo, cli, cluster):
    shop, blog = cluster.namespace("shop"), cluster.namespace("blog")
    repo.settings(
        specs=[{"path": f"teams/{each}", "name": each, "namespaces": [each]} for each in (shop, blog)]
    )
    repo.write(f"teams/{shop}/site.yaml", specs.website(shop, "store"))
    repo.write(f"teams/{shop}/cart.yaml", specs.website(shop, "cart"))
    repo.write(f"teams/{blog}/site.yaml", specs.website(blog, "journal"))
    first = repo.commit("Open the shop")
    assert repo.run("sync", "--once", "--wait").returncode == 0
    env = {"KUBECONFIG": viewer_kubeconfig(cluster, shop)}

    def member(*args):
        done = cli("status", *args, env=env)
        assert blog not in done.output, done
        return done

    # Another team's broken commit is neither shown nor counted.
    repo.write(f"teams/{blog}/site.yaml", specs.website(blog, "journal", image="nginx:latest"))
    repo.commit()
    assert repo.run("sync", "--once").returncode != 0
    for done in (member("-n", shop), member("--app", shop), repo.run("status", "--app", shop)):
        assert done.returncode == 0 and blog not in done.stdout, done
        assert f"commit {first[:12]} is applied" in done.stdout and '"Open the shop" by Test' in done.stdout
        assert f"[{specs.IMAGE}]" in done.stdout
    whole = repo.run("status", "-o", "json").json()["syncs"][0]["apps"]
    assert {app["name"]: (app["applied"], app["healthy"]) for app in whole} == {
        shop: (True, True),
        blog: (False, True),
    }

    repo.write(f"teams/{shop}/site.yaml", specs.website(shop, "store", replicas=99))
    repo.write(f"teams/{shop}/cart.yaml", specs.website(shop, "cart", image=BAD_IMAGE))
    second = repo.commit()
    repo.run("sync", "--once")
    eventually(lambda: "ImagePullBackOff" in str(cluster.list("Pod", shop)))
    done = member("-n", shop)
    assert done.returncode == 1 and f"teams/{shop}/site.yaml:" in done.stdout, done
    assert f"commit {second[:12]} is not applied (last applied: {first[:12]})" in done.stdout
    [pod] = [
        line for line in done.stdout.splitlines() if f"Pod/{shop}/cart-" in line and "Deploy" not in line
    ]
    assert "ImagePullBackOff" in pod

    # The Website still says Ready, but its change did not arrive.
    for args in ([f"Website/{shop}/store"], ["websites/store", "-n", shop]):
        done = member(*args)
        assert done.returncode == 1 and "site.yaml:" in done.stdout, done
        assert f"Deployment/{shop}/store" in done.stdout and f"Deployment/{shop}/cart" not in done.stdout

    assert f"did you mean {shop}?" in member("-n", shop, "--app", shop[:-1]).stdout
    unknown = member(f"Website/{shop}/typo").stdout
    assert "is not among the objects" in unknown and "site.yaml:" in unknown  # that file might declare it
    for args, advice in (
        ([], "-n NAMESPACE"),
        (["-n", "kube-system"], "forbidden"),
        (["-n", "a/b"], "lower-case"),
        ([shop], f"did you mean -n {shop}"),
    ):
        done = member(*args)
        assert done.returncode == 2 and advice in done.stderr, done
