// The URL holds all of a page's state, as in #/app?sync=platform&app=shop&tab=history.

export function route() {
  const [, page, query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(page, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${page === "overview" ? "" : page}${query && "?"}${query.replaceAll("%2F", "/")}`;
}

/** The present page with some parameters changed. Any change but paging returns to the first page. */
export function linkHere(changes) {
  const { page, params } = route();
  return link(page, { ...params, page: null, ...changes });
}

export const appLink = (sync, app) => link("app", { sync, app });
export const objectLink = (id) => link("object", { id });
