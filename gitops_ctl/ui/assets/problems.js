// What needs a person, and what waits for what.

import { h } from "./dom.js";
import { appLink } from "./route.js";
import { objectName } from "./tree.js";
import { approvalSnippet, badge, card, number, pager, snippet, table } from "./widgets.js";

export function problems(page, { nameApps }) {
  if (!page.total) return null;
  return card("Needs attention", h("span.count", number(page.total)),
    h("ul.problems", page.items.map((each) => problem(each, nameApps))),
    pager(page, "problems"));
}

function problem({ state, subject, id, position, message, sync, app, approval, command }, nameApps) {
  return h("li", { "data-state": state },
    badge(state),
    h("div.body",
      h("div.subject",
        id ? objectName(id) : subject && h("strong", subject),
        position && h("code.position", position),
        nameApps && app && h("a.in-app", { href: appLink(sync, app) }, `in ${app}`)),
      h("p", message),
      approval && approvalSnippet(approval),
      command && snippet("To resume", command)));
}

export function waiting(page) {
  if (!page.total) return null;
  return card("Waiting", h("span.count", number(page.total)),
    table(["Object", "Why"], page.items.map(({ object, id, message, awaited }) => ({
      cells: [objectName(id ?? object, { linked: Boolean(id) }), [message, awaited && h("span.block", "See ", objectName(awaited))]],
    }))),
    pager(page, "waiting"));
}
