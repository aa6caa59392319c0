"""Which Release each Target runs, as a grid for each namespace, and how far a staged rollout is. No I/O."""

from collections import defaultdict

import msgspec

from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.release_binding import release_key, target_key
from gitops_ctl.status.attention import URGENCY, State, node_state
from gitops_ctl.status.model import Tally
from gitops_ctl.status.tree import ObjectTree


class Cell(msgspec.Struct):
    binding: str
    release: str
    image: str  # the Website's, which trails the Release's during a conflict or a suspension
    state: State
    message: str


class Step(msgspec.Struct):
    targets: list[str]
    sites: Tally  # ready on the new Release
    state: State
    current: bool
    soaking: bool


class Rollout(msgspec.Struct, rename="camel"):
    profile: str
    release: str
    state: State
    message: str
    soak_until: str
    steps: list[Step]


class Grid(msgspec.Struct):
    namespace: str
    targets: list[str] = []  # in the order of a rollout's steps, then by name
    sites: dict[str, dict[str, list[Cell]]] = {}  # by the site's name, then by Target
    rollouts: list[Rollout] = []

    @property
    def urgency(self) -> int:
        return min(map(self.urgency_of, self.sites), default=len(URGENCY))

    def urgency_of(self, site: str) -> int:
        return min(URGENCY[cell.state] for cells in self.sites[site].values() for cell in cells)


def grids(cache: Cache, tree: ObjectTree) -> list[Grid]:
    found: dict[str, Grid] = {}
    for key, binding in cache.of(BINDING).items():
        wanted, node = release_key(binding), tree.node(key)
        release = cache.get(wanted)
        site = release["spec"]["uniqueName"] if release else wanted.name
        image = next((image for child in node.children for image in child.images), "")
        cell = Cell(node.object, wanted.name, image, node_state(node), node.message)
        grid = found.setdefault(key.namespace, Grid(key.namespace))
        grid.sites.setdefault(site, {}).setdefault(target_key(binding).name, []).append(cell)

    steps: dict[tuple[str, str], int] = {}
    for key, profile in sorted(cache.of(PROFILE).items()):
        if key.namespace in found and profile["spec"].get("rollout"):
            found[key.namespace].rollouts.append(_rollout(profile, found[key.namespace]))
            for target in profile.get("status", {}).get("targets", ()):
                steps.setdefault((key.namespace, target["name"]), target["step"])
    targets: dict[str, set[str]] = defaultdict(set)
    for key in cache.of(TARGET):
        targets[key.namespace].add(key.name)
    for namespace, grid in found.items():
        names = targets[namespace].union(*grid.sites.values())
        grid.targets = [name for _, name in sorted((steps.get((namespace, name), 0), name) for name in names)]
    return sorted(found.values(), key=lambda grid: (grid.urgency, grid.namespace))


def _rollout(profile: Object, grid: Grid) -> Rollout:
    status, release = profile.get("status", {}), release_key(profile).name
    under_way = status.get("rollout", {})
    by_step: dict[int, list[Object]] = defaultdict(list)
    for target in status.get("targets", ()):
        by_step[target["step"]].append(target)
    # A pod that cannot start shows in the grid long before the Profile gives up on its site.
    stalled = {
        target
        for row in grid.sites.values()
        for target, cells in row.items()
        if any(cell.release == release and cell.state == State.STALLED for cell in cells)
    }
    steps = []
    for number, targets in sorted(by_step.items()):
        started = [each["state"] for each in targets if each.get("release") == release]
        current = number == under_way.get("step")
        soaking = current and under_way.get("reason") == "Soaking"
        names = [each["name"] for each in targets]
        if "Stalled" in started or stalled.intersection(names):
            state = State.STALLED
        elif started.count("Ready") == len(targets) and not soaking:
            state = State.READY
        else:
            state = State.PROGRESSING if started else State.WAITING
        steps.append(Step(names, Tally(started.count("Ready"), len(targets)), state, current, soaking))
    state = min((step.state for step in steps), key=URGENCY.__getitem__, default=State.WAITING)
    message, soak_until = under_way.get("message", ""), under_way.get("soakUntil", "")
    return Rollout(str(Key.of(profile)), release, state, message, soak_until, steps)
