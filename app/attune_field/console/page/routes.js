// Where the reader is, as `#/view/id?filters`, so that reloading and the back button work.

export function href(view, id = null, filters = {}) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
  return `#/${view}${id ? `/${encodeURIComponent(id)}` : ""}${query && `?${query}`}`;
}

export function here() {
  const [, view, id, query] = location.hash.match(/^#\/([^/?]*)\/?([\w-]*)[^?]*\??(.*)/) ?? [];
  return { view, id: id || null, filters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Without drawing the view anew, or adding to the history. */
export function keep(filters) {
  const { view, id } = here();
  history.replaceState(null, "", href(view ?? "feed", id, filters));
}

/** The view is drawn anew, even if the reader is there already. */
export function go(place) {
  history.replaceState(null, "", place);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
