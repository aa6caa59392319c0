import { h } from "./dom.js";
import { appTitle } from "./overview.js";
import { problems, waiting } from "./problems.js";
import { link } from "./route.js";
import { objectName, tree } from "./tree.js";
import { ago, badge, card, choices, commit, empty, facts, heading, meter, nothingMatches, number, pager, search, stateFilter } from "./widgets.js";

export const title = ({ sync, app }) => appTitle({ sync, name: app });

export function render(data, params) {
  const { app } = data;
  return [
    heading([["Overview", link("overview")]], appTitle(app), badge(app.state)),
    h("section.card.summary", facts([
      ["Last commit", app.revision && h("span.last-commit", commit(app.revision), app.subject)],
      ["Applied", app.revision && (app.applied ? "In full" : app.appliedRevision ? ["Not yet; last was ", commit(app.appliedRevision)] : "Not yet")],
      ["Objects ready", meter(app.objects)],
      ["Sync", app.sync],
    ])),
    problems(data.problems, { nameApps: false }),
    app.sync && choices("tabs", "tab", [["", "Objects"], ["history", "History"]]),
    params.tab === "history" ? history(data.history) : [waiting(data.waiting), objects(data, params)],
  ];
}

function objects(data, params) {
  return card("Objects", search("Search objects"),
    h("div.toolbar", stateFilter(data.states)),
    data.objects.total
      ? tree(data.objects.items)
      : params.q || params.state ? nothingMatches("object") : empty("This app has no objects in the cluster"),
    pager(data.objects));
}

function history(entries) {
  return card("History", null, entries.length
    ? h("ol.history", entries.map(historyEntry))
    : empty("No history yet", "A commit appears here once a sync has changed this app with it."));
}

function historyEntry(entry) {
  return h("li",
    h("div.subject", h("strong", entry.subject || "No subject"), badge(entry.state, entry.outcome)),
    h("div.byline", commit(entry.revision), h("span", entry.author), ago(entry.time)),
    entry.message && h("p", entry.message),
    entry.changes.length > 0 && h("ul.changes",
      entry.changes.map(({ action, object, id, detail }) =>
        h("li", h("span.action", { "data-action-kind": action }, action), objectName(id || object, { linked: Boolean(id) }), h("span.muted", detail))),
      entry.more > 0 && h("li.muted", `and ${number(entry.more)} more`)));
}
