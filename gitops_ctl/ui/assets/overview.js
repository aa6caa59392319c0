import { h } from "./dom.js";
import { problems } from "./problems.js";
import { appLink, link } from "./route.js";
import { tree } from "./tree.js";
import { ago, badge, card, choices, commit, counted, empty, facts, icon, meter, notes, nothingMatches, number, pager, search, stateFilter, table } from "./widgets.js";

export const title = () => "Overview";

export function render(data, params) {
  if (!data.appTally.total && !data.problems.total) {
    return [notes(data.notes), h("section.card", empty("Nothing is synced here yet",
      "Run ", h("code", "gitops-ctl sync"), " in a repo, and its apps appear on this page by themselves."))];
  }
  return [
    verdict(data),
    notes(data.notes),
    h("div.columns",
      h("div.stack", problems(data.problems, { nameApps: true }), apps(data, params), matches(data.matches)),
      h("aside.stack", data.syncs.map(syncCard), recent(data.recent))),
  ];
}

function verdict({ problems, worst, ready, objects, appTally }) {
  const [state, text] = problems.total
    ? [worst, `${counted(problems.total, "thing")} ${problems.total === 1 ? "needs" : "need"} attention`]
    : ready ? ["ready", "Everything is applied and healthy"] : ["progressing", "Not everything is ready yet"];
  const share = ({ ready, total }, noun) => `${number(ready)} of ${counted(total, noun)}`;
  return h("div.verdict", { "data-state": state }, icon(state),
    h("div", h("h1", text), h("p.muted", `${share(appTally, "app")} and ${share(objects, "object")} are ready`)));
}

export function appTitle({ sync, name }) {
  return name || (sync ? `Sync ${sync}` : "Made by hand");
}

function apps(data, params) {
  const manySyncs = data.syncs.length > 1;
  const row = (app) => ({
    key: `${app.sync}/${app.name}`,
    cells: [
      [h("a.name", { href: appLink(app.sync, app.name) }, appTitle(app)), manySyncs && app.name && h("span.muted", ` ${app.sync}`)],
      badge(app.state),
      app.revision ? lastCommit(app) : h("span.muted", "None"),
      meter(app.objects),
    ],
  });
  return card("Apps", search("Search apps and objects"),
    h("div.toolbar",
      stateFilter(data.states),
      manySyncs && choices("chips", "sync", [["", "All syncs"], ...data.syncs.map(({ name }) => [name, name])])),
    data.apps.total
      ? table(["App", "State", "Last commit", "Objects ready"], data.apps.items.map(row))
      : params.q || params.state || params.sync ? nothingMatches("app") : empty("No app has been applied yet"),
    pager(data.apps));
}

function lastCommit({ revision, applied, subject }) {
  return h("span.last-commit", commit(revision), !applied && h("span.tag", "not applied"), subject && h("span.clipped", { title: subject }, subject));
}

function matches(page) {
  return page.total > 0 && card("Matching objects", h("span.count", number(page.total)), tree(page.items), pager(page, "matches"));
}

function syncCard(sync) {
  const tried = sync.attemptedRevision !== sync.revision && sync.attemptedRevision;
  return card(`Sync ${sync.name}`, badge(sync.state), facts([
    ["Source", sync.source],
    ["Cluster", sync.cluster],
    ["Applied in full", sync.revision && commit(sync.revision)],
    ["Last tried", tried && commit(tried)],
    ["Daemon", sync.daemon == null ? "Not visible with your rights" : sync.daemon ? `Running on ${sync.daemon}` : "None is running"],
  ]));
}

function recent(entries) {
  return entries.length > 0 && card("Recent commits", null, h("ul.recent", entries.map((entry) =>
    h("li",
      h("a.clipped", { href: link("app", { sync: entry.sync, app: entry.app, tab: "history" }), title: entry.subject }, entry.subject || entry.revision),
      h("span.byline", commit(entry.revision), h("span.clipped", entry.apps > 1 ? counted(entry.apps, "app") : entry.app), ago(entry.time))))));
}
