import { h } from "./dom.js";
import { objectName } from "./tree.js";
import { ago, approvalSnippet, badge, card, empty, heading, notes, number, pager } from "./widgets.js";

const FINDING_STATES = { failed: "failed", held: "held", may_be_held: "held", rolls: "note" };
const LINES_IN_VIEW = 16;
const SIGNS = { "+": "added", "-": "removed", "~": "changed" };

export const title = () => "Working tree";

export const loading = "Comparing the working tree with the cluster…";

export function render(data) {
  return [
    heading([], "Working tree", h("span.tools", h("span.muted", "Compared ", ago(data.time)), h("button.button", { "data-action": "again" }, "Compare again"))),
    h("p.lead", "What a sync of ", h("code", data.folder), " would change, as ", h("code", "gitops-ctl diff --live"), " shows it. Nothing is written."),
    data.error ? card("Nothing was compared", badge("failed"), h("pre.text", { tabindex: 0 }, data.error)) : comparison(data),
  ];
}

function comparison({ summary, findings, changes, notes: remarks }) {
  if (!changes.total && !findings.total) {
    return [notes(remarks), h("section.card", empty("No changes", "The cluster equals the working tree."))];
  }
  return [
    notes(remarks),
    findings.total > 0 && card("Check before merging", h("span.count", number(findings.total)),
      h("ul.problems.findings", findings.items.map(finding)), pager(findings, "findings")),
    card("Changes",
      h("span.tools", Object.entries(summary).filter(([, count]) => count).map(([action, count]) =>
        h("span.action", { "data-action-kind": action }, `${number(count)} ${action}`))),
      h("ul.diffs", changes.items.map(change)), pager(changes)),
  ];
}

function finding({ topic, title, subject, message, approval }) {
  const state = FINDING_STATES[topic] ?? "stalled";
  return h("li", { "data-state": state }, badge(state, title.split(":")[0]),
    h("div.body", h("strong", subject), message && h("p", message), approval && approvalSnippet(approval)));
}

function change({ action, id, exists, remarks, lines }) {
  return h("li", { "data-key": id },
    h("div.subject", h("span.action", { "data-action-kind": action }, action), objectName(id, { linked: exists }), h("span.muted", remarks),
      lines.length > LINES_IN_VIEW && h("span.tag", `${number(lines.length)} lines: scroll for all`)),
    lines.length > 0 && h("pre.text", { tabindex: 0 }, lines.map((line) => h(`span.diff-line.${SIGNS[line[0]] ?? "same"}`, `${line}\n`))));
}
