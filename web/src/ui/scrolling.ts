// How far a view is scrolled is part of its URL, as `y`.
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { currentRoute, numberIn, record } from "./route";

// Browsers limit how often a page may change its URL.
export const urlDelayMs = 150;

/** `view` names what `main` shows. */
export function useScrollInUrl(main: RefObject<HTMLElement | null>, view: string): void {
  useLayoutEffect(() => {
    const root = main.current;
    if (!root) return;
    const scroller = () => root.querySelector(".scroll, .tracks") ?? root;
    const path = currentRoute().path.join("/");
    let wanted: number | undefined;
    let timer: number | undefined;
    // A view fills in as its chunks are unpacked, so it may be too short at first.
    const restore = () => {
      if (wanted === undefined) return;
      scroller().scrollTop = wanted;
      if (Math.abs(scroller().scrollTop - wanted) < 1) wanted = undefined;
    };
    const readUrl = () => {
      if (currentRoute().path.join("/") !== path) return;
      clearTimeout(timer);
      wanted = numberIn(currentRoute().query, "y");
      restore();
    };
    const save = () => {
      clearTimeout(timer);
      if (wanted === undefined && currentRoute().path.join("/") === path)
        record({ y: Math.round(scroller().scrollTop) || undefined });
    };
    const saveSoon = ({ target }: Event) => {
      if (target !== scroller()) return;
      clearTimeout(timer);
      timer = setTimeout(save, urlDelayMs);
    };
    const listening = new AbortController();
    const options = { capture: true, passive: true, signal: listening.signal };
    root.addEventListener("scroll", saveSoon, options);
    for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, () => (wanted = undefined), options);
    addEventListener("leave", save, options);
    addEventListener("hashchange", readUrl, options);
    const observer = new MutationObserver(restore);
    observer.observe(root, { childList: true, subtree: true, attributes: true });
    readUrl();
    return () => {
      clearTimeout(timer);
      listening.abort();
      observer.disconnect();
    };
  }, [main, view]);
}
