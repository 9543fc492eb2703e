// One tooltip for the whole page. It shows the `data-tip` of whatever is under the pointer, or has the focus.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { glossary } from "../data/glossary";
import { clamp } from "../data/numbers";

const margin = 8;

export interface Tip {
  text: string;
  x: number;
  top: number;
  bottom: number;
}

export function TipBox({ tip }: { tip: Tip }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    const { offsetWidth: width, offsetHeight: height, style } = box.current;
    const fitsBelow = tip.bottom + height + 2 * margin < innerHeight;
    style.transform = `translate(${Math.round(clamp(tip.x - width / 2, margin, innerWidth - width - margin))}px, ${Math.round(
      fitsBelow ? tip.bottom + margin : tip.top - height - margin,
    )}px)`;
  });
  return (
    <div class="tooltip" role="tooltip" ref={box}>
      {tip.text}
    </div>
  );
}

export function Tooltip() {
  const [tip, setTip] = useState<Tip>();
  useEffect(() => {
    const show = ({ target }: Event) => {
      const owner = target instanceof Element ? target.closest("[data-tip]") : null;
      const text = owner?.getAttribute("data-tip");
      if (!owner || !text) setTip(undefined);
      else {
        const { left, right, top, bottom } = owner.getBoundingClientRect();
        setTip({ text, x: (left + right) / 2, top, bottom });
      }
    };
    const listening = new AbortController();
    const options = { capture: true, passive: true, signal: listening.signal };
    for (const type of ["pointerover", "focusin"]) addEventListener(type, show, options);
    for (const type of ["wheel", "hashchange", "amend", "keydown"])
      addEventListener(type, () => setTip(undefined), options);
    return () => listening.abort();
  }, []);
  return tip ? <TipBox tip={tip} /> : null;
}

/** Words that explain themselves, if the glossary has `name`. */
export function Term({ name, children }: { name: string | undefined; children: ComponentChildren }) {
  const meaning = glossary[name ?? ""];
  if (!meaning) return <>{children}</>;
  return (
    <span class="term" tabIndex={0} data-tip={meaning} aria-description={meaning}>
      {children}
    </span>
  );
}
