// A timeline that zooms and pans, by pointer, wheel or keys. Its window is part of the URL.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { duration } from "../data/format";
import { clamp, firstAtLeast, sum } from "../data/numbers";
import { inPixels, useKeys, usePalette, useSize } from "../ui/hooks";
import { Swatch } from "../ui/parts";
import { amend, go, numberIn } from "../ui/route";
import { urlDelayMs } from "../ui/scrolling";
import { type Tip, TipBox } from "../ui/tooltip";
import type { Activity } from "./busy";
import { axisHeight, labelWidth, paint, rightMargin, type Row, type Window } from "./paint";

const narrowestNs = 50;
const shortestDrag = 5;

function useWindow(length: number, query: URLSearchParams): [Window, (from: number, to: number) => void] {
  const fitted = (from: number, to: number) => {
    const size = clamp(to - from, Math.min(narrowestNs, length), length);
    const start = clamp(from, 0, length - size);
    return { from: start, to: start + size };
  };
  const [from, to] = [numberIn(query, "from") ?? 0, numberIn(query, "to") ?? length];
  const [window, setWindow] = useState(() => fitted(from, to));
  const timer = useRef<number>(undefined);
  useEffect(() => {
    if (timer.current === undefined) setWindow(fitted(from, to));
  }, [from, to, length]);
  const save = useRef<() => void>(undefined);
  useLayoutEffect(() => {
    const leave = () => save.current?.();
    addEventListener("leave", leave);
    return () => {
      removeEventListener("leave", leave);
      clearTimeout(timer.current);
    };
  }, []);
  const move = (start: number, end: number) => {
    const next = fitted(start, end);
    const inUrl = (time: number) => (next.to - next.from < length ? Math.round(time) : undefined);
    setWindow(next);
    clearTimeout(timer.current);
    save.current = () => {
      clearTimeout(timer.current);
      timer.current = save.current = undefined;
      amend({ from: inUrl(next.from), to: inUrl(next.to) });
    };
    timer.current = setTimeout(save.current, urlDelayMs);
  };
  return [window, move];
}

function InView({ activity, from, to }: Window & { activity: Activity }) {
  const { busy, idle, own } = activity.between(from, to);
  const text = (ns: number) => duration(Math.max(0, Math.round(ns)));
  return (
    <span class="in-view">
      In view: busy <b>{text(busy)}</b>, idle <b>{text(idle)}</b>
      {activity.gaps.has_own ? (
        <>
          , <Swatch colour="own" />
          warpsight's own pauses <b>{text(own)}</b>
        </>
      ) : (
        ", with warpsight's own pauses, which this profile does not tell apart"
      )}
    </span>
  );
}

interface Props {
  rows: Row[];
  length: number;
  query: URLSearchParams;
  activity?: Activity;
  /** For the left of its toolbar. */
  children: ComponentChildren;
}

export function Tracks({ rows, length, query, activity, children }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const palette = usePalette();
  const [{ from, to }, move] = useWindow(length, query);
  const [scroll, setScroll] = useState(0);
  const [hover, setHover] = useState<Tip & { clickable: boolean }>();
  const [drag, setDrag] = useState<{ start: number; end: number }>();
  const size = to - from;
  const perPixel = size / (width - labelWidth - rightMargin);
  const timeAt = (x: number) => from + (x - labelWidth) * perPixel;
  const heightOf = (some: Row[]) => sum(some.map((row) => row.height));

  useLayoutEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen || width <= labelWidth + rightMargin) return;
    pen.canvas.width = width * devicePixelRatio;
    pen.canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const ownShare = activity && ((start: number, end: number) => activity.between(start, end).own / (end - start));
    paint(pen, { rows, from, to, length, width, height, scroll, palette, ownShare });
  }, [rows, from, to, width, height, scroll, palette]);
  const opened = rows.findIndex((row) => row.opened);
  const firstOpened = useRef(opened);
  useLayoutEffect(() => {
    if (opened >= 0 && (opened !== firstOpened.current || !query.has("y")))
      scroller.current?.scrollTo({ top: heightOf(rows.slice(0, opened)) - height / 4 });
  }, [opened, height > 0]);

  const zoom = (factor: number, at = from + size / 2) => move(at - (at - from) * factor, at + (to - at) * factor);
  const pan = (by: number) => move(from + by, to + by);
  const [zoomIn, zoomOut, showAll] = [() => zoom(0.5), () => zoom(2), () => move(0, length)];
  const [earlier, later] = [() => pan(-size / 5), () => pan(size / 5)];
  useKeys({ w: zoomIn, "+": zoomIn, s: zoomOut, "-": zoomOut, "0": showAll });
  useKeys({ a: earlier, ArrowLeft: earlier, d: later, ArrowRight: later });

  const under = ({ offsetX, offsetY }: MouseEvent) => {
    let y = offsetY - axisHeight + scroll;
    const row = offsetY < axisHeight ? undefined : rows.find((one) => (y -= one.height) < 0);
    const time = timeAt(offsetX);
    const near = offsetX < labelWidth ? undefined : row?.spans?.[firstAtLeast(row.ends ?? [], time - perPixel)];
    return { row, time, span: near && near.start <= time + perPixel ? near : undefined };
  };
  const onPointerMove = (event: PointerEvent) => {
    const { row, time, span } = under(event);
    const text = drag ? undefined : (span?.tip() ?? row?.tip?.(clamp(time, from, to)));
    const { clientX: x, clientY: y } = event;
    setHover(text ? { text, x, top: y - 8, bottom: y + 14, clickable: !!(span?.href ?? row?.onClick) } : undefined);
    if (drag) setDrag({ ...drag, end: event.offsetX });
  };
  const onPointerDown = (event: PointerEvent) => {
    if (event.button !== 0) return;
    canvas.current?.setPointerCapture(event.pointerId);
    setDrag({ start: event.offsetX, end: event.offsetX });
  };
  const onPointerUp = (event: PointerEvent) => {
    if (!drag) return;
    const { row, span } = under(event);
    const [left, right] = [Math.min(drag.start, event.offsetX), Math.max(drag.start, event.offsetX)];
    setDrag(undefined);
    if (right - left >= shortestDrag) move(Math.max(from, timeAt(left)), Math.min(to, timeAt(right)));
    else if (span?.href) go(span.href);
    else row?.onClick?.();
  };
  const onWheel = (event: WheelEvent) => {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    const canScroll = heightOf(rows) + axisHeight > height;
    if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) pan(sideways * perPixel);
    else if (event.ctrlKey || event.metaKey || !canScroll)
      zoom(Math.exp(clamp(event.deltaY, -40, 40) / 120), clamp(timeAt(event.offsetX), from, to));
    else return;
    event.preventDefault();
  };

  return (
    <div class="timeline">
      <div class="toolbar">
        {children}
        <span class="grow" />
        {activity && <InView activity={activity} from={from} to={to} />}
        <span class="dim" role="status">
          {size < length ? `${duration(Math.round(size))} of ${duration(length)}` : "Drag to zoom"}
        </span>
        <div class="segments">
          <button aria-label="Zoom out" onClick={zoomOut}>
            −
          </button>
          <button aria-label="Zoom in" onClick={zoomIn}>
            +
          </button>
          <button onClick={showAll}>Show all</button>
        </div>
      </div>
      <div
        class="tracks"
        ref={scroller}
        tabIndex={0}
        onScroll={({ currentTarget }) => setScroll(currentTarget.scrollTop)}
      >
        <div style={inPixels({ height: Math.max(height, heightOf(rows) + axisHeight + 12) })}>
          <canvas
            ref={canvas}
            role="img"
            aria-label="Timeline"
            style={{ ...inPixels({ width, height }), cursor: hover?.clickable ? "pointer" : "crosshair" }}
            onPointerLeave={() => setHover(undefined)}
            {...{ onPointerMove, onPointerDown, onPointerUp, onWheel }}
          />
          {drag && (
            <div
              class="drag"
              style={inPixels({ left: Math.min(drag.start, drag.end), width: Math.abs(drag.end - drag.start) })}
            />
          )}
        </div>
      </div>
      {hover && <TipBox tip={hover} />}
    </div>
  );
}
