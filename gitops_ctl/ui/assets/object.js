import { h } from "./dom.js";
import { appTitle } from "./overview.js";
import { problems, waiting } from "./problems.js";
import { appLink, link, objectLink } from "./route.js";
import { tree } from "./tree.js";
import { ago, badge, card, choices, copyButton, empty, facts, heading, number, pager, table } from "./widgets.js";

const shortName = (id) => `${id.split(/[./]/)[0]} ${id.split("/").at(-1)}`;

export const title = ({ id }) => shortName(id ?? "");

/** A log grows with no event from the cluster. */
export const pollSeconds = ({ tab }) => (tab === "log" ? 2 : null);

export function render(data, params) {
  const { row } = data;
  const crumbs = [
    ["Overview", link("overview")],
    data.app && [appTitle(data.app), appLink(data.app.sync, data.app.name)],
    ...data.owners.map((id) => [shortName(id), objectLink(id)]),
  ];
  const tabs = [["", "Details"], data.containers.length > 0 && ["log", "Log"], ["manifest", "Manifest"]];
  return [
    heading(crumbs.filter(Boolean), [h("span.kind", row.object.split("/")[0]), " ", row.object.split("/").at(-1)], row.suspended && badge("suspended"), badge(row.state)),
    h("section.card.summary", facts([
      ["Health", row.message],
      ["Namespace", data.namespace],
      ["Images", row.images.length > 0 && row.images.map((image) => h("code.block", image))],
      ["Created", ago(data.created)],
    ])),
    problems(data.problems, { nameApps: false }),
    choices("tabs", "tab", tabs.filter(Boolean)),
    params.tab === "manifest" ? manifest(data) : data.log ? log(data) : details(data),
  ];
}

function details(data) {
  return [
    waiting(data.waiting),
    data.children.total > 0 && card("Children", h("span.count", number(data.children.total)), tree(data.children.items), pager(data.children)),
    data.additions.length > 0 && card("Foreign additions", h("span.muted", "Values that Git does not declare"),
      table(["Field", "Written by"], data.additions.map(({ path, manager }) => ({ cells: [h("code", path), manager] })))),
    data.conditions.length > 0 && card("Conditions", null,
      table(["Type", "Status", "Reason", "Message", "Since"], data.conditions.map((each) => ({
        cells: [h("strong", each.type), each.status, each.reason, each.message, ago(each.since)],
      })))),
    card("Events", null, events(data)),
  ];
}

function events({ events, eventsError }) {
  if (eventsError) return empty("Events cannot be read", eventsError);
  if (!events.length) return empty("No recent Events", "Kubernetes usually keeps an Event for one hour.");
  return table(["Reason", "Message", "Count", "Last seen"], events.map((event) => ({
    cells: [badge(event.warning ? "stalled" : "note", event.reason), event.message, number(event.count), ago(event.time)],
  })));
}

function manifest({ manifest, row }) {
  const line = (text) => {
    const [, indent, key, rest] = text.match(/^([\s-]*)([\w./-]+:)(\s.*|)$/) ?? [];
    return key ? [indent, h("span.key", key), `${rest}\n`] : `${text}\n`;
  };
  return card("Manifest",
    h("span.tools", row.id.startsWith("Secret/") && h("span.muted", "A Secret's values are not shown"), copyButton(manifest, "Copy the manifest")),
    h("pre.text", { tabindex: 0 }, manifest.trimEnd().split("\n").map(line)));
}

function log({ log, containers }) {
  return card("Log",
    h("span.tools",
      containers.length > 1 && choices("chips", "container", containers.map((name, index) => [index ? name : "", name])),
      choices("chips", "previous", [["", "This run"], ["1", "Before the last restart"]])),
    log.error ? empty("The log cannot be read", log.error)
      : log.text ? h("div.log", { tabindex: 0 }, h("pre.text", log.text))
      : empty("The log is empty"));
}
