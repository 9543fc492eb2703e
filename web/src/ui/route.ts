// All that chooses a view is in the URL's fragment, so that any view can be linked to, and Back works.
import { useEffect, useState } from "preact/hooks";

export interface Route {
  path: string[];
  query: URLSearchParams;
}

type Changes = Record<string, string | number | undefined>;

export function currentRoute(): Route {
  const [path = "", query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query) };
}

export function link(path: string[], changes: Changes = {}, base?: URLSearchParams): string {
  const query = new URLSearchParams(base);
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined) query.delete(key);
    else query.set(key, String(value));
  }
  const text = query.toString();
  return `#/${path.join("/")}${text && "?"}${text}`;
}

/** This view, with some of its settings changed. */
export function amended(changes: Changes): string {
  const { path, query } = currentRoute();
  return link(path, changes, query);
}

/** Notes settings that the view already shows. */
export function record(changes: Changes): void {
  // In a notebook's frame, a bare fragment would be taken as one of the notebook's address.
  history.replaceState(null, "", location.href.replace(/#.*/, "") + amended(changes));
}

/** Changes this view's settings without adding to the history. */
export function amend(changes: Changes): void {
  record(changes);
  dispatchEvent(new Event("amend"));
}

/** Whatever waits to be noted in the URL listens for "leave". */
export function go(href: string): void {
  dispatchEvent(new Event("leave"));
  location.hash = href;
  // The next key can come before "hashchange" does, and would act on the view that was left.
  dispatchEvent(new Event("amend"));
}

export function followLinks(): void {
  addEventListener("click", (event) => {
    const href = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : undefined;
    if (!href?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(href);
  });
}

export function numberIn(query: URLSearchParams, key: string): number | undefined {
  const value = Number(query.get(key) ?? NaN);
  return Number.isFinite(value) ? value : undefined;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = () => setRoute(currentRoute());
    const listening = new AbortController();
    for (const type of ["hashchange", "amend"]) addEventListener(type, update, { signal: listening.signal });
    update();
    return () => listening.abort();
  }, []);
  return route;
}
