"""A Profile keeps one ReleaseBinding for each Target that it matches, and moves them step by step."""

import time
from collections.abc import Iterator

from gitops_ctl.api import git_sync, target
from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, TARGET
from gitops_ctl.api.profile import KIND
from gitops_ctl.apply.health import health
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.controller import Controller, Wake, all_of, changed_beyond_status
from gitops_ctl.controllers.owners import parents, suspension
from gitops_ctl.controllers.releases.rollout import Rollout
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.kube.cache import Index
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.model.order import DEPENDENCY_NOT_READY, Stage
from gitops_ctl.render import profile
from gitops_ctl.render.release_binding import release_key, target_key
from gitops_ctl.runtime.errors import Failure, Retry, Waiting

_TARGET_CRD = target.KIND.crd_key
_INPUTS = {PROFILE, TARGET, BINDING, CRD, git_sync.KIND.group_kind}


class Profiles(Controller):
    kind = KIND

    def __init__(self, context: ControllerContext) -> None:
        super().__init__(context)
        # The bindings of each Profile whose bindings are up to date, so that a new status renders none.
        self._settled: dict[Key, set[Key]] = {}
        self._by_state = Index(self.cache, BINDING, _state)
        self.cache.add_indexer(self._notice)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind in _INPUTS and changed_beyond_status(old, new):
            self._settled.clear()

    def wakes(self, key: Key, old: Object | None, new: Object | None) -> Iterator[Wake]:
        yield from super().wakes(key, old, new)
        if key.group_kind in (TARGET, RELEASE) and changed_beyond_status(old, new):
            yield from ((each, self.stage) for each in self.releases.profiles_in.keys(key.namespace))
        elif key.group_kind == BINDING:
            # After the bindings' own work, so that one pass over the Targets serves many changes.
            owners = {parent for obj in (old, new) if obj for parent in parents(obj)}
            yield from ((each, Stage.ROLL_UP) for each in owners if each.group_kind == PROFILE)

    def children_of(self, obj: Object) -> list[Object]:
        return self.releases.bindings_of[Key.of(obj)]

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        key, release = Key.of(obj), release_key(obj)
        if "rollout" in obj["spec"]:
            wanted = await self._roll_out(obj, status)
        else:
            wanted = self._settled.get(key) or await self._bind_all(obj, status)
        await self.releases.protect(release)
        unready = wanted.difference(self._by_state.keys((key, release, "ready")))
        ready = len(wanted) - len(unready)
        status.fields.setdefault("matchedTargets", len(wanted))
        status.fields.setdefault("readyTargets", ready)
        if self.cache.get(release) is None:
            raise Failure("ReleaseNotFound", f"{release} does not exist", Retry.NEVER)
        message = f"{ready}/{len(wanted)} targets ready"
        if rollout := status.fields.get("rollout"):
            status.set("Ready", False, rollout["reason"], rollout["message"])
            return
        if not unready:
            status.set("Ready", True, "TargetsReady", message)
            return
        stalled = unready.intersection(self._by_state.keys((key, release, "stalled")))
        if first := self.cache.get(min(stalled or unready)):
            message += f"; on {target_key(first).name}: {health(first).message}"
        status.set("Ready", False, "Stalled" if stalled == unready else "Progressing", message)

    def complete(self, obj: Object, status: StatusBuilder) -> None:
        # A failure before the rollout was looked at must not erase the Release to go back to.
        if "rollout" in obj["spec"] and "targets" not in status.fields:
            status.fields |= {
                name: value for name, value in obj.get("status", {}).items() if name == "rollout"
            }

    def _matching(self, obj: Object) -> list[Object]:
        return [
            each
            for each in self.releases.targets_in[obj["metadata"]["namespace"]]
            if profile.matches(obj, each)
        ]

    async def _bind_all(self, obj: Object, status: StatusBuilder) -> set[Key]:
        key, bindings = Key.of(obj), [profile.binding(obj, each) for each in self._matching(obj)]
        wanted = set(map(Key.of, bindings))
        status.fields["matchedTargets"] = len(wanted)
        if not (suspension(self.cache, obj) or changed_beyond_status(obj, self.cache.get(key))):
            self._settled[key] = wanted  # before the writes, so that any change meanwhile clears it
        try:
            await self._bind(obj, bindings, wanted)
        except BaseException:
            self._settled.pop(key, None)
            raise
        return wanted

    async def _roll_out(self, obj: Object, status: StatusBuilder) -> set[Key]:
        """Binds each Target to the Release that its step allows. Raises while some step has yet to start."""
        targets = self._matching(obj)
        rollout = Rollout(self.cache, obj, targets)
        status.fields |= rollout.status()
        goes_at_once = self.writer.has_happened(rollout.has_reached_all)  # a dry run shows the end state
        bindings, wanted = [], set()
        for each in targets:
            binding = profile.binding(obj, each)
            wanted.add(Key.of(binding))
            if version := rollout.wanted if goes_at_once else rollout.versions.get(Key.of(each)):
                pinned = {"releaseDigest": version.digest} if version.digest else {}
                bindings.append(
                    {**binding, "spec": {**binding["spec"], "releaseRef": {"name": version.name}, **pinned}}
                )
        await self._bind(obj, bindings, wanted)
        progress = rollout.progress
        if progress is None or self.cache.get(release_key(obj)) is None:
            return wanted
        message = rollout.message(progress)
        if reason := suspension(self.cache, obj):
            raise Waiting("Suspended", f"the rollout does not go on while it is suspended: {reason}")
        if progress.reason == "Stalled" and not goes_at_once:
            raise Failure(progress.reason, message, Retry.NEVER)
        if progress.reason == "Soaking":
            self.context.wake_later(Key.of(obj), progress.soak_until - time.time())
        if not goes_at_once:
            raise Waiting(DEPENDENCY_NOT_READY, message)
        return wanted

    async def _bind(self, obj: Object, bindings: list[Object], wanted: set[Key]) -> None:
        """Applies the bindings, and deletes those that are not `wanted`."""
        if suspension(self.cache, obj):
            return
        crd, claim = self.cache.get(_TARGET_CRD), self.claim(obj)
        mark = {well_known.TARGET_API: uid(crd) if crd else ""}
        marked = [self.wanted(well_known.annotated(each, mark), obj) for each in bindings]
        async with self.releases.lock(Key.of(obj)):
            await self.releases.protect(release_key(obj))
            try:
                await all_of(self.apply(obj, [binding], claim) for binding in marked)
            finally:
                await self._delete_unmatched(obj, wanted)

    async def _delete_unmatched(self, obj: Object, wanted: set[Key]) -> None:
        surplus = [
            binding
            for binding in self.children_of(obj)
            if Key.of(binding) not in wanted
            and not is_terminating(binding)
            and not suspension(self.cache, binding)
        ]
        if any(self.cache.get(target_key(binding)) is None for binding in surplus):
            # A Target that went because its CRD was deleted keeps its binding, which freezes.
            crd = await self.writer.fetch(_TARGET_CRD, metadata_only=True)
            api = uid(crd) if crd and not is_terminating(crd) else None
            surplus = [
                binding
                for binding in surplus
                if self.cache.get(target_key(binding))
                or well_known.annotation(binding, well_known.TARGET_API) == api
            ]
        await self.delete_children(obj, surplus)

    async def finalize(self, obj: Object, status: StatusBuilder) -> None:
        key = Key.of(obj)
        async with self.releases.lock(key):
            await self.delete_children(
                obj, (each for each in self.children_of(obj) if not is_terminating(each))
            )
        left = self.releases.bindings_of.keys(key) or [
            Key.of(binding)
            for binding in await self.writer.fetch_all(BINDING, key.namespace)
            if key in parents(binding)
        ]
        if left:
            raise Waiting("Terminating", f"waiting for its bindings to go, such as {min(left)}")
        await self.releases.free(release_key(obj), letting_go=key)


def _state(binding: Object) -> list[tuple[Key, Key, str]]:
    state = health(binding)
    word = "ready" if state.ready else "stalled" if state.stalled else "progressing"
    return [(owner, release_key(binding), word) for owner in parents(binding)]
