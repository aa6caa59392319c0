// The tree from a spec down to its pods.

import { h } from "./dom.js";
import { objectLink } from "./route.js";
import { badge, counted, icon, number } from "./widgets.js";

const toggled = new Set();

export function toggle(id) {
  if (!toggled.delete(id)) toggled.add(id);
}

/** An object's kind and name, as a link to its page. `id` is Kind.group/namespace/name. */
export function objectName(id, { linked = true, namespace = true } = {}) {
  const [kind, ...place] = id.split("/");
  const name = place.pop();
  const parts = [h("span.kind", kind.split(".")[0]), " ", namespace && place.length > 0 && h("span.muted", `${place[0]}/`), name];
  return linked ? h("a.object", { href: objectLink(id) }, parts) : h("span.object", parts);
}

export function tree(rows) {
  return h("ul.tree", rows.map((row) => branch(row, null)));
}

function namespaceOf(row) {
  return row?.id.split("/").at(-2);
}

function branch(row, parent) {
  // A Profile's healthy sites start folded, so that the one in trouble stands out.
  const startsFolded = row.state === "ready" && Boolean(parent?.object.startsWith("Profile/"));
  const open = toggled.has(row.id) === startsFolded;
  return h("li", { "data-key": row.id },
    h("div.row",
      row.children.length > 0
        ? h("button.quiet.twist", { "data-action": "toggle", "data-id": row.id, "aria-expanded": String(open), "aria-label": `Children of ${row.object}` }, icon("chevron"))
        : h("span.twist"),
      h("div.about",
        objectName(row.id, { linked: row.state !== "missing", namespace: namespaceOf(row) !== namespaceOf(parent) }),
        row.images.map((image) => h("code.tag", { title: image }, image.split("/").at(-1))),
        row.additions > 0 && h("span.tag", counted(row.additions, "foreign addition")),
        row.message && (row.children.length > 0
          ? h("span.message.clipped", { title: row.message }, row.message) // it repeats the cause of a row below
          : h("span.message", { "data-state": row.state }, row.message)),
        row.waits.map((text) => h("span.waits", icon("waiting"), text))),
      h("div.states", row.suspended && badge("suspended"), badge(row.state))),
    open && row.children.length > 0 && h("ul",
      row.children.map((child) => branch(child, row)),
      row.more > 0 && h("li.more", h("a", { href: objectLink(row.id) }, `${number(row.more)} more`))));
}
