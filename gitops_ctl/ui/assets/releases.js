import { h } from "./dom.js";
import { objectLink } from "./route.js";
import { objectName } from "./tree.js";
import { ago, badge, card, counted, empty, heading, meter, nothingMatches, number, pager, search } from "./widgets.js";

export const title = () => "Releases";

export function render({ grids }, params) {
  const none = () => params.q
    ? nothingMatches("site or Target")
    : empty("No Release is bound to a Target", "A ReleaseBinding or a Profile runs a Release on Targets. Each site then gets a row here.");
  return [
    heading([], "Releases", search("Search sites and Targets")),
    grids.total ? grids.items.map(grid) : h("section.card", none()),
    pager(grids),
  ];
}

function grid({ namespace, targets, sites, rollouts, moreTargets, moreSites }) {
  const left = [moreSites && counted(moreSites, "more site"), moreTargets && counted(moreTargets, "more Target")].filter(Boolean);
  return card(namespace, h("span.muted", `${counted(sites.length + moreSites, "site")} on ${counted(targets.length + moreTargets, "Target")}`),
    rollouts.map(rollout),
    h("div.scrolls", { tabindex: 0, role: "group", "aria-label": `Sites by Target in ${namespace}` }, h("table.grid",
      h("thead", h("tr", h("th", { scope: "col" }, "Site"), targets.map((target) =>
        h("th", { scope: "col" }, target.id ? h("a", { href: objectLink(target.id) }, target.name) : target.name)))),
      h("tbody", sites.map((site) =>
        h("tr", { "data-key": site.name }, h("th", { scope: "row" }, site.name), site.cells.map((cells) =>
          h("td", cells.length ? cells.map(cell) : h("span.muted", "Not bound")))))))),
    left.length > 0 && h("p.footnote", `Not shown: ${left.join(" and ")}. Search to find them.`));
}

function cell({ binding, release, image, state, message }) {
  return h("a.cell", { href: objectLink(binding), "data-state": state, title: message },
    h("strong", release), image && h("code.clipped", { title: image }, image.split("/").at(-1)), badge(state));
}

function rollout({ profile, release, state, message, soakUntil, steps }) {
  return h("div.rollout", { "data-key": profile },
    h("div.subject", objectName(profile, { namespace: false }), h("span.muted", `rolls out ${release}`), badge(state)),
    h("ol.steps", steps.map((step, index) =>
      h("li", { "data-state": step.state, "aria-current": step.current && "step" },
        h("div.subject", h("strong", `Step ${number(index + 1)}`), badge(step.state, step.soaking ? "Soaking" : undefined)),
        h("span.muted.clipped", { title: step.targets.join(", ") }, step.targets.join(", ")),
        meter(step.sites)))),
    state !== "ready" && h("p.muted", message, soakUntil && [" (the next step starts ", ago(soakUntil), ")"]));
}
