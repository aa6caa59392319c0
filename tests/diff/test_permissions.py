from gitops_ctl.diff.permissions import EVERYDAY_KINDS, extra_permissions, new_permissions
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.install.permissions import cluster_rules
from gitops_ctl.load.loader import Loader
from gitops_ctl.model.builtin import RBAC
from tests.install.test_installation import binding, everyday, policy
from tests.support import specs


def test_only_what_an_installed_daemon_lacks_is_reported(repo):
    def loaded(*objects):
        repo.write("specs/all.yaml", specs.team("shop"), *objects)
        return Loader().load(WorkingTree(repo.path))

    base = loaded()
    assert new_permissions(base, loaded(everyday("shop"))) == []

    reader = specs.document(f"{RBAC}/v1", "ClusterRole", None, "reader", rules=[])
    head = loaded(policy("limits"), reader, binding("shop", "ClusterRole", "reader"))
    assert [words.worded().partition(" to ")[2] for _, words in new_permissions(base, head)] == [
        "manage ValidatingAdmissionPolicy.admissionregistration.k8s.io",
        "get PriorityClass.scheduling.k8s.io",
        "manage ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
        f"manage ClusterRole.{RBAC}",
        "escalate ClusterRole/reader",
        "bind ClusterRole/reader",
    ]
    assert new_permissions(head, head) == []
    needed = extra_permissions(head)
    assert not any(each.granted_by(cluster_rules("sync", [], {}), {}) for each in needed)
    assert all(each.granted_by(cluster_rules("sync", needed, {}), {}) for each in needed)


def test_every_daemon_may_manage_the_children_of_every_spec():
    from gitops_ctl.api.kinds import KINDS
    from gitops_ctl.controllers.all_kinds import CHILD_KINDS

    assert set(CHILD_KINDS) <= EVERYDAY_KINDS | KINDS.keys()
