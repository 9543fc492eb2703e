// Draws the rows of a timeline on a canvas. Its cost follows the pixels, not the number of spans.
import { instant } from "../data/format";
import { clamp, firstAtLeast, runningSum, ticks } from "../data/numbers";

export const axisHeight = 28;
export const labelWidth = 148;
export const rightMargin = 16;
const paleColours = ["range", "step", "idle", "own"];
// So that a lone short span still shows.
const faintest = 0.15;

export interface Span {
  start: number;
  end: number;
  colour: string;
  name?: string;
  tip: () => string;
  href?: string;
  /** Times inside it to mark. */
  passes?: number[];
}

export interface Row {
  label?: string;
  /** A second line, in a tall row. */
  note?: string;
  height: number;
  /** It starts a group, and gets a line above it. */
  ruled?: boolean;
  /** In order, and not overlapping; `ends` are theirs. */
  spans?: Span[];
  ends?: number[];
  /** The running sum of their lengths. */
  busy?: number[];
  /** Shares from 0 to 1, in equal parts of the whole time. They shade a thin row, and are a graph in a tall one. */
  load?: number[];
  tip?: (time: number) => string;
  onClick?: () => void;
  colour?: string;
  /** Scrolled to, when it first appears. */
  opened?: boolean;
}

export interface Window {
  from: number;
  to: number;
}

/** As few rows as hold these spans, which are in the order of their starts, without overlap. */
export function stack(spans: Span[]): Pick<Row, "spans" | "ends" | "busy">[] {
  const rows: { spans: Span[]; ends: number[] }[] = [];
  for (const span of spans) {
    const row = rows.find(({ ends }) => (ends.at(-1) ?? 0) <= span.start);
    row?.spans.push(span);
    row?.ends.push(span.end);
    if (!row) rows.push({ spans: [span], ends: [span.end] });
  }
  return rows.map((row) => ({ ...row, busy: runningSum(row.spans.map(({ start, end }) => end - start)) }));
}

interface Scene extends Window {
  /** The share of a stretch that is warpsight's own pauses. */
  ownShare?: (from: number, to: number) => number;
  rows: Row[];
  length: number;
  width: number;
  height: number;
  scroll: number;
  palette: (name: string) => string;
}

export function paint(pen: CanvasRenderingContext2D, scene: Scene): void {
  const { rows, from, to, length, width, height, palette } = scene;
  const right = width - rightMargin;
  const scale = (right - labelWidth) / (to - from);
  const x = (time: number) => Math.max(labelWidth, Math.min(right, labelWidth + (time - from) * scale));
  const fill = (colour: string, ...box: [number, number, number, number]) => {
    pen.fillStyle = palette(colour);
    pen.fillRect(...box);
  };
  const write = (text: string, colour: string, left: number, middle: number, room: number) => {
    const fits = Math.floor((text.length * room) / pen.measureText(text).width);
    pen.fillStyle = palette(colour);
    pen.fillText(fits >= text.length ? text : `${text.slice(0, Math.max(0, fits - 2))}…`, left, middle);
  };
  const paintWide = (span: Span, top: number, tall: number) => {
    const [start, size] = [x(span.start), x(span.end) - x(span.start)];
    fill(span.colour, start, top, size > 6 ? size - 1 : size, tall);
    if (span.name && size > 36)
      write(
        span.name,
        paleColours.includes(span.colour) ? "text" : "on-series",
        start + 5,
        top + tall / 2 + 0.5,
        size - 10,
      );
    for (const time of size > 6 ? (span.passes ?? []) : []) {
      if (time > from && time < to) fill("text", x(time) - 0.5, top, 1, tall);
    }
  };
  // Spans narrower than a pixel shade it by the share of it that they cover, in the colour of the one at its middle.
  const paintSpans = ({ spans = [], ends = [], busy = [], height: tall }: Row, top: number) => {
    const inset = tall > 14 ? 2 : 0.5;
    for (let index = firstAtLeast(ends, from), span; (span = spans[index]) && span.start <= to;) {
      if ((span.end - span.start) * scale >= 1) {
        paintWide(span, top + inset, tall - 2 * inset);
        ++index;
        continue;
      }
      const pixel = Math.floor(x(span.start));
      const next = Math.max(index + 1, firstAtLeast(ends, from + (pixel + 1 - labelWidth) / scale));
      pen.globalAlpha = clamp(((busy[next - 1] ?? 0) - (busy[index - 1] ?? 0)) * scale, faintest, 1);
      fill((spans[(index + next - 1) >> 1] ?? span).colour, pixel, top + inset, 1, tall - 2 * inset);
      pen.globalAlpha = 1;
      index = next;
    }
  };
  const paintOwnPauses = () => {
    for (let pixel = labelWidth; scene.ownShare && pixel < right; ++pixel) {
      const start = from + (pixel - labelWidth) / scale;
      pen.globalAlpha = 0.5 * clamp(scene.ownShare(start, start + 1 / scale), 0, 1);
      fill("own", pixel, axisHeight, 1, height);
    }
    pen.globalAlpha = 1;
  };
  const paintLoad = ({ load, colour = "series-0", height: tall }: Row, top: number) => {
    if (!load) return;
    // Gaps between very thin rows would shimmer.
    const thickness = tall > 6 ? tall - 1 : tall;
    if (tall <= 30) fill("sunken", labelWidth, top, right - labelWidth, thickness);
    load.forEach((share, bin) => {
      const [start, end] = [
        Math.round(x((bin * length) / load.length)),
        Math.round(x(((bin + 1) * length) / load.length)),
      ];
      if (!share || start === end) return;
      if (tall > 30) fill("load", start, top + tall - 6 - share * (tall - 12), end - start, share * (tall - 12));
      else {
        pen.globalAlpha = 0.35 + 0.6 * share;
        fill(colour, start, top, end - start, thickness);
        pen.globalAlpha = 1;
      }
    });
  };

  pen.font = `11px ${palette("sans")}`;
  pen.textBaseline = "middle";
  paintOwnPauses();
  const marks = ticks(from, to, (right - labelWidth) / 130);
  for (const time of marks) fill("hairline", Math.round(x(time)), axisHeight, 1, height);
  let top = axisHeight - scene.scroll;
  for (const row of rows) {
    if (top + row.height > axisHeight && top < height) {
      if (row.ruled) fill("line", 0, top, width, 1);
      if (row.label)
        write(row.label, row.opened || row.colour ? "text" : "dim", 20, top + row.height / 2 + 0.5, labelWidth - 28);
      if (row.note) write(row.note, "faint", 20, top + row.height / 2 + 16, labelWidth - 24);
      paintLoad(row, top);
      paintSpans(row, top);
    }
    top += row.height;
  }
  fill("surface", 0, 0, width, axisHeight);
  fill("line", 0, axisHeight - 1, width, 1);
  const step = (marks[1] ?? to) - (marks[0] ?? from);
  for (const time of marks) {
    fill("line", Math.round(x(time)), axisHeight - 18, 1, 18);
    if (x(time) < right - 50) write(instant(time, step, to), "dim", x(time) + 5, axisHeight / 2 + 2, 120);
  }
}
