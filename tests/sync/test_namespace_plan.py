"""`diff --live -n` with a member's rights must say what the platform's own diff says of that namespace."""

from tests.support import plain, specs
from tests.support.daemons import NEW_IMAGE
from tests.support.members import member_of
from tests.support.pruning import claim


def test_a_member_sees_the_plan_for_their_namespace_whatever_other_teams_break(repo, cluster):
    shop, blog = (cluster.unique(name) for name in ("shop", "blog"))
    levels = {"namespaceLabels": {"pod-security.kubernetes.io/enforce": "baseline"}}
    role = specs.document("rbac.authorization.k8s.io/v1", "Role", shop, "reader", rules=[])
    repo.settings(specs=["specs", {"path": "teams/*", "namespaces": ["$folder"], "dependsOn": ["specs"]}])
    repo.write("specs/teams.yaml", specs.team(shop, **levels), specs.team(blog), specs.website(shop, "agent"))
    repo.write(f"teams/{blog}/site.yaml", specs.website(blog, "journal"))
    releases = [specs.release(shop, "v1", "app"), specs.release(shop, "v2", "app", image=NEW_IMAGE)]
    kept = [role, *releases, specs.target(shop, "here"), specs.config_map(shop, "edited", colour="red")]
    old = [specs.website(shop, "site"), specs.profile(shop, "all", "v1"), plain.service(shop, "old")]
    repo.write(f"teams/{shop}/all.yaml", kept, old, specs.website(shop, "gone"), claim(shop))
    repo.commit()
    assert repo.run("sync", "--once").returncode == 0
    member = member_of(cluster, shop)

    def diff(*args, code, env=member):
        done = repo.run("diff", "--live", *args, env=env)
        assert done.returncode == code, done
        return done

    def changes(done):
        (plan,) = done.json()["clusters"]
        return {
            (each["action"], each["kind"], each["name"]): each["fields"]
            if each["action"] == "configured"
            else None
            for each in plan["changes"]
            if each["namespace"] == shop
        }

    assert f"Not compared, since you may not read them: Role/{shop}/reader" in diff("-n", shop, code=0).stdout

    cluster.patch("Deployment", shop, "agent", {"spec": {"replicas": 3}}, manager="kubectl-edit")
    assert repo.run("suspend", f"Website/{shop}/agent", "--reason", "an audit").returncode == 0
    assert repo.run("sync", "--once").returncode == 0
    cluster.patch("ConfigMap", shop, "edited", {"data": {"colour": "blue"}}, manager="kubectl-edit")
    new = [
        specs.website(shop, "site", replicas=2),
        specs.profile(shop, "all", "v2"),
        specs.website(shop, "new"),
    ]
    repo.write(f"teams/{shop}/all.yaml", kept, new)
    expected = changes(diff("-o", "json", code=1, env={}))
    assert {action for action, _, _ in expected} == {"created", "configured", "pruned", "held"}

    repo.write(f"teams/{blog}/site.yaml", "spec: [unclosed")
    assert changes(diff("-n", shop, "-o", "json", code=1)) == expected
    assert f"what is suspended: Website/{shop}/agent" in diff("-n", shop, code=1).stdout

    assert "needs the `view` role" in diff("-n", blog, code=2).stderr
    assert "has no record in the namespace" in diff("-n", "absent", code=2, env={}).stderr
    own = specs.document("gitops-ctl.dev/v1alpha1", "AppStatus", shop, "forged")
    repo.write(f"teams/{shop}/forged.yaml", own)
    refused = diff("-n", shop, code=2).output
    assert "cannot be declared in Git" in refused and blog not in refused
