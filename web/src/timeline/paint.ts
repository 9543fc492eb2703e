// Draws the rows of a timeline on a canvas. Its cost follows the pixels, not the number of spans.
import { instant } from "../data/format";
import { firstAtLeast, ticks } from "../data/numbers";

export const axisHeight = 28;
export const labelWidth = 148;
export const rightMargin = 16;
const paleColours = ["range", "step", "idle"];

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
  /** Shares from 0 to 1, in equal parts of the whole time. They shade a thin row, and are a graph in a tall one. */
  load?: number[];
  tip?: (time: number) => string;
  onClick?: () => void;
  /** Scrolled to, when it first appears. */
  opened?: boolean;
}

export interface Window {
  from: number;
  to: number;
}

/** As few rows as hold these spans, which are in the order of their starts, without overlap. */
export function stack(spans: Span[]): Pick<Row, "spans" | "ends">[] {
  const rows: { spans: Span[]; ends: number[] }[] = [];
  for (const span of spans) {
    const row = rows.find(({ ends }) => (ends.at(-1) ?? 0) <= span.start);
    row?.spans.push(span);
    row?.ends.push(span.end);
    if (!row) rows.push({ spans: [span], ends: [span.end] });
  }
  return rows;
}

interface Scene extends Window {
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
  const paintSpans = ({ spans = [], ends = [], height: tall }: Row, top: number) => {
    const inset = tall > 14 ? 2 : 0.5;
    for (let index = firstAtLeast(ends, from), span; (span = spans[index]) && span.start <= to;) {
      const start = Math.round(x(span.start));
      const size = Math.max(2, Math.round(x(span.end)) - start);
      fill(span.colour, start, top + inset, size > 4 ? size - 1 : size, tall - 2 * inset);
      if (span.name && size > 36)
        write(
          span.name,
          paleColours.includes(span.colour) ? "text" : "on-series",
          start + 5,
          top + tall / 2 + 0.5,
          size - 10,
        );
      for (const time of size > 6 ? (span.passes ?? []) : []) {
        if (time > from && time < to) fill("text", x(time) - 0.5, top + inset, 1, tall - 2 * inset);
      }
      // Whatever else ends within this pixel would only be drawn over it.
      index = Math.max(index + 1, firstAtLeast(ends, from + (start + size - labelWidth) / scale));
    }
  };
  const paintLoad = ({ load, height: tall }: Row, top: number) => {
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
        pen.globalAlpha = 0.2 + 0.6 * share;
        fill("series-0", start, top, end - start, thickness);
        pen.globalAlpha = 1;
      }
    });
  };

  pen.font = `11px ${palette("sans")}`;
  pen.textBaseline = "middle";
  const marks = ticks(from, to, (right - labelWidth) / 130);
  for (const time of marks) fill("hairline", Math.round(x(time)), axisHeight, 1, height);
  let top = axisHeight - scene.scroll;
  for (const row of rows) {
    if (top + row.height > axisHeight && top < height) {
      if (row.ruled) fill("line", 0, top, width, 1);
      if (row.label) write(row.label, row.opened ? "text" : "dim", 20, top + row.height / 2 + 0.5, labelWidth - 28);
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
