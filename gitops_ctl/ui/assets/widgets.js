// Small pieces that all pages share.

import { h } from "./dom.js";
import { linkHere, route } from "./route.js";

const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const ICONS = {
  ready: `${CIRCLE}M5.3 8.2l1.9 1.9l3.5-3.9`,
  progressing: `${CIRCLE}M8 4.8V8l2.2 1.4`,
  waiting: "M4 2h8M4 14h8M5 2v2.5L11 11.5V14M11 2v2.5L5 11.5V14",
  stalled: "M8 2L14.6 13.5H1.4zM8 6.5v3M8 11.5v.01",
  failed: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4",
  missing: `${CIRCLE}M3.6 12.4l8.8-8.8`,
  held: "M3.5 7h9v7h-9zM5.5 7V4.75a2.5 2.5 0 0 1 5 0V7",
  suspended: `${CIRCLE}M6.5 5.7v4.6M9.5 5.7v4.6`,
  note: `${CIRCLE}M8 7.5V11M8 5v.01`,
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 0 0 0-9.5M10.5 10.5L14 14",
  copy: "M5.75 5.75h8v8h-8zM3.5 10.25H2.25v-8h8V3.5",
  chevron: "M6 4l4 4l-4 4",
  theme: `${CIRCLE}M8 1.75v12.5M8 5l4-1.5M8 8.2l6-2.2M8 11.4l6-2.2`,
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] ?? ICONS.note }));
}

const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const number = (value) => value.toLocaleString("en-US");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A state as a shape, a word and a colour. */
export function badge(state, word = capitalized(state)) {
  return h("span.badge", { "data-state": state }, icon(state), word);
}

export function commit(revision) {
  return h("code.commit", { title: revision }, revision.slice(0, 8));
}

export function ago(time) {
  if (!time) return null;
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, each]) => Math.abs(seconds) >= each) ?? [];
  const text = unit
    ? new Intl.RelativeTimeFormat("en").format(-Math.trunc(seconds / size), unit)
    : seconds < -5 ? "in under a minute" : "just now";
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, text);
}

export function meter({ ready, total }) {
  if (!total) return h("span.muted", "No objects");
  return h("span.meter", h("progress", { max: total, value: ready, "aria-hidden": "true" }), `${number(ready)}/${number(total)}`);
}

export function card(title, tools, ...body) {
  return h("section.card", { "data-key": title, "aria-label": title }, h("div.card-head", h("h2", title), tools), body);
}

export function empty(title, ...advice) {
  return h("div.empty", h("strong", title), advice.length > 0 && h("p", advice));
}

export function heading(crumbs, title, ...beside) {
  return h("div.heading",
    crumbs.length > 0 && h("nav.crumbs", { "aria-label": "Breadcrumb" }, crumbs.map(([text, href]) => h("a", { href }, text))),
    h("div.title", h("h1", title), beside));
}

/** Pairs of a name and a value. A pair with no value is left out. */
export function facts(pairs) {
  return h("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

export function notes(texts) {
  return texts.map((text) => h("p.note", icon("note"), h("span", text)));
}

export function copyButton(text, label) {
  return h("button.quiet", { "data-action": "copy", "data-text": text, "aria-label": label, title: label }, icon("copy"));
}

export function snippet(lead, text) {
  return h("div.snippet", h("span.muted", lead), h("span.line", h("code", text), copyButton(text, `Copy ${text}`)));
}

export function approvalSnippet(line) {
  return snippet("To approve, add this under prune.allow in gitops.yaml", line);
}

export function search(label) {
  return h("label.search", icon("search"),
    h("input", { type: "search", name: "q", placeholder: label, "aria-label": label, value: route().params.q ?? "", autocomplete: "off", spellcheck: "false" }),
    h("kbd", { "aria-hidden": "true" }, "/"));
}

/** Links that set one URL parameter. `options` are [value, label] pairs, and the value "" is the default. */
export function choices(style, param, options) {
  const chosen = route().params[param] ?? "";
  return h(`nav.${style}`, { "aria-label": capitalized(param) }, options.map(([value, label]) =>
    h("a", { href: linkHere({ [param]: value }), "data-key": `${param}=${value}`, "aria-current": value === chosen && "true" }, label)));
}

/** `counts` maps each state to how many items have it. */
export function stateFilter(counts) {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const option = (state, count) => [state, [state && icon(state), capitalized(state || "all"), h("span.count", number(count))]];
  const shown = Object.entries(counts).filter(([state, count]) => count || state === route().params.state);
  return choices("chips", "state", [option("", total), ...shown.map((each) => option(...each))]);
}

export function pager({ items, start, total, page, pages }, param = "page") {
  if (pages < 2) return null;
  const step = (to, label) => to >= 1 && to <= pages
    ? h("a.button", { href: linkHere({ [param]: to > 1 && to }), "data-key": label }, label)
    : h("span.button", { "aria-disabled": "true" }, label);
  return h("nav.pager", { "aria-label": "Pages" },
    h("span.muted", `${number(start + 1)}–${number(start + items.length)} of ${number(total)}`),
    step(page - 1, "Previous"), step(page + 1, "Next"));
}

export function nothingMatches(what) {
  return empty(`No ${what} matches`, h("a", { href: linkHere({ q: null, state: null }) }, "Clear the search and filters"));
}

/** On a narrow screen each row becomes a block, and each cell takes its column's name as a label. */
export function table(columns, rows) {
  return h("table.list",
    h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", rows.map(({ key, cells }) =>
      h("tr", { "data-key": key }, cells.map((cell, index) => h("td", { "data-label": columns[index] }, cell))))));
}
