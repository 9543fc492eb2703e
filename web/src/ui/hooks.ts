// The page's few hooks into the browser: keys, sizes and the theme.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** Plain keys, which are left alone while the reader types in a field or a dialog is open. */
export function useKeys(actions: Partial<Record<string, () => void>>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const owners = event.key.startsWith("Arrow") ? "input, dialog, select" : "input, dialog";
      const typing = event.target instanceof Element && event.target.closest(owners);
      // Many keyboards have [ and ] only with AltGr or Option.
      const composed = event.altKey && /^[^\w\s]$/.test(event.key);
      const action = latest.current[event.key];
      if (!action || typing || event.metaKey || (!composed && (event.ctrlKey || event.altKey))) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

/** Lengths for a `style`. */
export const inPixels = (lengths: Record<string, number>) =>
  Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}px`]));

export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => {
      const [width, height] = [target.clientWidth, target.clientHeight];
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}

const root = document.documentElement;

function setTheme(dark: boolean): void {
  root.dataset.theme = dark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

export function followSystemTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => setTheme(system.matches));
  setTheme(system.matches);
}

export const toggleTheme = () => setTheme(root.dataset.theme !== "dark");

function readPalette(): (name: string) => string {
  const known = new Map<string, string>();
  return (name) => {
    if (!known.has(name)) known.set(name, getComputedStyle(root).getPropertyValue(`--${name}`).trim());
    return known.get(name) ?? "";
  };
}

/** The style sheet's colours, for a canvas. It is a new function whenever the theme changes. */
export function usePalette(): (name: string) => string {
  const [palette, setPalette] = useState(readPalette);
  useEffect(() => {
    const update = () => setPalette(readPalette);
    addEventListener("themechange", update);
    return () => removeEventListener("themechange", update);
  }, []);
  return palette;
}

const distinctColours = 6;

/** The name of the colour for the kernel or variant of this rank. Past the first few, all are grey. */
export const seriesColour = (rank: number) => (rank >= 0 && rank < distinctColours ? `series-${rank}` : "series-rest");
