"""The page that shows sites by Target."""

import heapq

from gitops_ctl.api.kinds import TARGET
from gitops_ctl.model.identity import Object
from gitops_ctl.status.attention import URGENCY
from gitops_ctl.status.releases import Grid, grids
from gitops_ctl.ui.paging import Params, is_searching, matcher, paged
from gitops_ctl.ui.view import View

_GRIDS_ON_A_PAGE = 10
_MOST_SITES = 50
_MOST_TARGETS = 30
_MOST_ROLLOUTS = 10


async def releases(view: View, params: Params) -> Object:
    found = [_searched(grid, params) for grid in grids(view.collector.cache, view.collector.tree)]
    shown = [grid for grid in found if grid.sites]
    return {"grids": paged(shown, params.get("page"), _GRIDS_ON_A_PAGE, lambda grid: _grid_row(view, grid))}


def _searched(grid: Grid, params: Params) -> Grid:
    if not is_searching(params):
        return grid
    matches = matcher(params)
    sites = {
        site: {
            target: cells
            for target, cells in row.items()
            if any(matches(f"{grid.namespace} {site} {target} {each.release} {each.image}") for each in cells)
        }
        for site, row in grid.sites.items()
    }
    bound = set().union(*sites.values())
    targets = [target for target in grid.targets if target in bound]
    rows = {site: grid.sites[site] for site, row in sites.items() if row}
    return Grid(grid.namespace, targets, rows, grid.rollouts)


def _grid_row(view: View, grid: Grid) -> Object:
    """A grid that is too large keeps the sites and Targets that are in the worst state."""
    sites = sorted(grid.sites, key=lambda site: (grid.urgency_of(site), site))[:_MOST_SITES]
    worst = dict.fromkeys(grid.targets, len(URGENCY))
    for site in sites:
        for target in worst.keys() & grid.sites[site].keys():
            worst[target] = min(worst[target], *(URGENCY[cell.state] for cell in grid.sites[site][target]))
    kept = set(heapq.nsmallest(_MOST_TARGETS, worst, key=worst.__getitem__))
    targets = [target for target in grid.targets if target in kept]
    return {
        "namespace": grid.namespace,
        "targets": [
            {"name": name, "id": view.link(str(TARGET.key(grid.namespace, name)))} for name in targets
        ],
        "sites": [
            {"name": site, "cells": [grid.sites[site].get(target, []) for target in targets]}
            for site in sorted(sites)
        ],
        "rollouts": sorted(grid.rollouts, key=lambda each: URGENCY[each.state])[:_MOST_ROLLOUTS],
        "moreSites": len(grid.sites) - len(sites),
        "moreTargets": len(grid.targets) - len(targets),
    }
