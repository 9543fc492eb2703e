// One column of code with its heat gutter. Only the rows in sight exist, so its length costs nothing.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Finding } from "../data/model";
import { largest, upTo } from "../data/numbers";
import { Mark } from "../ui/finding";
import { inPixels, useSize } from "../ui/hooks";

export const rowHeight = 20;
const spareRows = 6;
const mapTickHeight = 3;
// The heat gutter and the place for a finding's mark, as in code.css.
const fixedWidth = 62 + 18;
export const characterWidth = 7.2;

export interface PaneProps {
  name: string;
  header: ComponentChildren;
  /** The measure, for each row. */
  heat: Float64Array;
  format: (value: number) => string;
  label: (row: number) => string;
  text: (row: number) => ComponentChildren;
  rowClass?: (row: number) => string;
  /** The longest text, in characters. */
  columns: number;
  marks?: Map<number, Finding["severity"]>;
  /** The row to keep in sight. */
  cursor: number | undefined;
  /** The selection was made in this pane. */
  active: boolean;
  linked: Set<number>;
  onPick: (row: number) => void;
  /** Drawn between the labels and the text, for the rows from `first` to `last`. */
  gutter?: { width: number; draw: (first: number, last: number) => ComponentChildren };
}

/** The heat of the whole pane, beside its scroll bar. */
function HeatMap({ heat, height, onPick }: { heat: Float64Array; height: number; onPick: (row: number) => void }) {
  const ticks = useMemo(() => {
    const count = Math.min(heat.length, Math.floor(height / mapTickHeight));
    const bins = upTo(count).map((bin) => {
      const first = Math.floor((bin * heat.length) / count);
      const part = heat.subarray(first, Math.floor(((bin + 1) * heat.length) / count));
      const value = largest(part);
      return { top: (bin * height) / count, value, row: first + part.indexOf(value) };
    });
    const most = largest(bins.map(({ value }) => value));
    return bins
      .filter(({ value }) => value > most / 50)
      .map(({ top, value, row }) => (
        <rect key={row} y={top} width={2 + (8 * value) / most} height={height / count} onClick={() => onPick(row)} />
      ));
  }, [heat, height]);
  return (
    <svg class="heat-map" aria-hidden="true">
      {ticks}
    </svg>
  );
}

export function Pane(props: PaneProps) {
  const { name, header, heat, format, label, text, rowClass, marks, cursor, active, linked, onPick, gutter } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const [topRow, setTopRow] = useState(0);
  const most = useMemo(() => largest(heat), [heat]);
  const placed = useRef(false);
  const follow = () => setTopRow(Math.floor((scroller.current?.scrollTop ?? 0) / rowHeight));
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || cursor === undefined || !height) return;
    const [above, below] = [
      cursor * rowHeight - element.scrollTop,
      element.scrollTop + height - (cursor + 1) * rowHeight,
    ];
    // A step off the edge scrolls by a row, and a leap brings its target to the middle.
    if (Math.min(above, below) < (active && placed.current ? -rowHeight : height / 5))
      element.scrollTop = cursor * rowHeight - height * 0.4;
    else element.scrollTop += Math.min(above, 0) - Math.min(below, 0);
    placed.current = true;
    follow();
  }, [cursor, height > 0, heat.length]);

  const first = Math.max(0, Math.min(topRow, heat.length) - spareRows);
  const end = Math.min(heat.length, topRow + Math.ceil(height / rowHeight) + spareRows);
  const labelWidth = Math.ceil(label(heat.length - 1).length * characterWidth) + 6;
  const gutterWidth = gutter?.width ?? 6;
  const rows = upTo(Math.max(0, end - first)).map((position) => {
    const row = first + position;
    const value = heat[row] ?? 0;
    const severity = marks?.get(row);
    const state = row === cursor && active ? "cursor" : linked.has(row) ? "linked" : "";
    return (
      <div
        key={row}
        id={`${name}-${row}`}
        class={`row ${state} ${rowClass?.(row) ?? ""}`}
        role="option"
        aria-selected={state !== ""}
        style={inPixels({ top: row * rowHeight })}
        onClick={() => onPick(row)}
      >
        <span
          class={value < most / 20 ? "heat cool" : "heat"}
          style={{ "--share": `${most && (100 * value) / most}%` }}
        >
          {value > 0 && format(value)}
        </span>
        <span class="marks">{severity && <Mark severity={severity} />}</span>
        <span class="label" style={inPixels({ width: labelWidth, marginRight: gutterWidth })}>
          {label(row)}
        </span>
        <span class="text">{text(row)}</span>
      </div>
    );
  });
  const textWidth = Math.min(props.columns, 1000) * characterWidth + 16;
  return (
    <section class={`pane ${name.toLowerCase()}`} aria-label={name}>
      <header>{header}</header>
      <div class="pane-body">
        <div
          class="rows"
          ref={scroller}
          onScroll={follow}
          role="listbox"
          aria-label={name}
          aria-activedescendant={cursor === undefined ? undefined : `${name}-${cursor}`}
          tabIndex={0}
          onKeyDown={({ key }) => key === "Enter" && onPick(cursor ?? 0)}
        >
          <div
            style={inPixels({
              height: heat.length * rowHeight,
              minWidth: fixedWidth + labelWidth + gutterWidth + textWidth,
            })}
          >
            {rows}
            {gutter && (
              <svg
                class="gutter"
                style={inPixels({ left: fixedWidth + labelWidth, top: first * rowHeight })}
                width={gutterWidth}
                height={rows.length * rowHeight}
                aria-hidden="true"
              >
                {gutter.draw(first, end - 1)}
              </svg>
            )}
          </div>
        </div>
        {heat.length * rowHeight > height && <HeatMap heat={heat} height={height} onPick={onPick} />}
      </div>
    </section>
  );
}
