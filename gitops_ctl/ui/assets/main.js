// Shows the page that the URL names, and loads it again whenever the server says that the cluster changed.

import * as app from "./app.js";
import * as diff from "./diff.js";
import { h, update } from "./dom.js";
import * as object from "./object.js";
import * as overview from "./overview.js";
import * as releases from "./releases.js";
import { link, linkHere, route } from "./route.js";
import { toggle } from "./tree.js";
import { ago, badge, empty, icon, number } from "./widgets.js";

const PAGES = new Map(Object.entries({ overview, app, object, releases, diff }));
const IDLE_SECONDS = 30; // keeps texts such as "5 minutes ago" true
const RECONNECT_SECONDS = 2;
const element = (id) => document.getElementById(id);

let session = null; // the server's last message
let serverIsGone = false;
let shown = null; // {page, params, data} or {page, params, error}
let request = null; // the AbortController of the load under way
let isStale = false;
let timer;

async function load(extra = {}) {
  request?.abort();
  clearTimeout(timer);
  const { signal } = (request = new AbortController());
  const { page, params } = route();
  isStale = false;
  let result = { error: ["There is no such page"] };
  try {
    if (PAGES.has(page)) {
      const response = await fetch(`api/${page}?${new URLSearchParams({ ...params, ...extra })}`, { signal });
      result = response.ok ? { data: await response.json() } : { error: [response.status === 404 ? "Not found" : "This page cannot be shown", await response.text()] };
    }
  } catch {
    if (signal.aborted) return;
    result = shown ?? { error: ["This page cannot be loaded", "gitops-ctl ui does not answer."] };
  }
  request = null;
  shown = { ...result, page, params };
  draw();
  timer = setTimeout(refresh, isStale ? 0 : (PAGES.get(page)?.pollSeconds?.(params) ?? IDLE_SECONDS) * 1000);
}

function refresh() {
  if (request || document.hidden) isStale = true;
  else load();
}

function draw() {
  const { page, params } = route();
  update(element("header"), header(page));
  update(element("banner"), banner());
  const attention = session?.attention ? `(${number(session.attention)}) ` : "";
  const offline = serverIsGone || session?.lost ? "Offline · " : "";
  document.title = `${offline}${attention}${PAGES.get(page)?.title(params) ?? "Not found"} · ${session?.context || "gitops-ctl"}`;
  update(element("page"), content(page));
}

function content(page) {
  if (!shown) return h("p.loading", { role: "status" }, PAGES.get(page)?.loading ?? "Reading the cluster…");
  if (shown.error) {
    const [title, detail] = shown.error;
    return h("section.card", empty(title, detail, detail && h("br"), h("a", { href: link("overview") }, "Go to the overview")));
  }
  return PAGES.get(shown.page).render(shown.data, shown.params);
}

function header(page) {
  const section = page === "app" || page === "object" ? "overview" : page;
  const tab = (name, label) => h("a", { href: link(name), "aria-current": name === section && "page" }, label);
  const connection = serverIsGone || session?.lost ? badge("failed", "Offline") : session ? badge("ready", "Live") : badge("progressing", "Connecting");
  return h("div.bar",
    h("a.brand", { href: link("overview") }, h("img", { src: "logo.svg", alt: "" }), "gitops-ctl"),
    h("nav.sections", { "aria-label": "Sections" }, tab("overview", "Overview"), tab("releases", "Releases"), session?.hasCheckout && tab("diff", "Working tree")),
    h("div.session",
      session && h("span.clipped", { title: session.server }, session.context || session.server, session.namespace && ` / ${session.namespace}`),
      connection,
      h("button.quiet", { "data-action": "theme", "aria-label": "Switch between light and dark", title: "Switch between light and dark" }, icon("theme"))));
}

function banner() {
  if (serverIsGone) {
    return h("p", icon("failed"), h("span", h("strong", "gitops-ctl ui has stopped."), " This page no longer changes. Start the command again, and open the URL that it prints."));
  }
  return session?.lost && h("p", icon("failed"),
    h("span", h("strong", "Lost the cluster ", ago(session.lostAt), "."), " This page shows what was last seen, and catches up by itself. ", h("span.cause", session.lost)));
}

function connect() {
  const socket = new WebSocket(new URL("api/changes", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    session = JSON.parse(data);
    serverIsGone = false;
    draw();
    refresh();
  };
  socket.onclose = () => {
    serverIsGone = true;
    draw();
    setTimeout(connect, RECONNECT_SECONDS * 1000);
  };
}

function toast(text) {
  update(element("toast"), h("p", text));
  setTimeout(() => update(element("toast")), 2000);
}

const ACTIONS = {
  skip: () => element("page").focus(),
  toggle: ({ id }) => {
    toggle(id);
    draw();
  },
  copy: ({ text }) => navigator.clipboard.writeText(text).then(() => toast("Copied"), () => toast("The browser refused to copy")),
  again: () => {
    shown = null;
    draw();
    load({ again: "1" });
  },
  theme: () => {
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const theme = (document.documentElement.dataset.theme || systemTheme) === "dark" ? "light" : "dark";
    localStorage.theme = document.documentElement.dataset.theme = theme === systemTheme ? "" : theme;
  },
};

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (button) ACTIONS[button.dataset.action](button.dataset);
});

addEventListener("input", ({ target }) => {
  history.replaceState(null, "", linkHere({ [target.name]: target.value }));
  load();
});

addEventListener("keydown", (event) => {
  const input = document.querySelector("input[type=search]");
  if (event.key === "/" && input && event.target !== input && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    input.focus();
    input.select();
  }
});

addEventListener("hashchange", () => {
  const { page, params } = route();
  if (page !== shown?.page || params.id !== shown.params.id || params.app !== shown.params.app) {
    shown = null;
    draw();
    element("page").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (params.q !== shown.params.q && document.activeElement instanceof HTMLInputElement) {
    document.activeElement.value = params.q ?? "";
  }
  load(page === "diff" && !shown ? { again: "1" } : {});
});

document.addEventListener("visibilitychange", () => isStale && refresh());

document.documentElement.dataset.theme = localStorage.theme ?? "";
draw();
load(route().page === "diff" ? { again: "1" } : {});
connect();
