// The bytes of one launch, on their way from the lanes through the caches to DRAM. A band is as thick as its bytes.
import { useRef } from "preact/hooks";
import { bytes, percent, times } from "../data/format";
import type { Flow, Level } from "../data/model";
import { largest } from "../data/numbers";
import type { Subject } from "../data/subject";
import { useSize } from "../ui/hooks";
import { Missing, Panel } from "../ui/parts";

const [rowHeight, thickest] = [84, 26];
const shortHedges: Partial<Record<string, string>> = { "about ": "≈ ", "at most ": "≤ " };

interface Band {
  /** The column on its left. */
  from: number;
  row: number;
  bytes: number | undefined;
  hedge?: string;
  notes: string[];
  wasteful?: boolean;
}

interface Box {
  column: number;
  row: number;
  rows: number;
  name: string;
  hits?: number;
}

function layOut({ spaces, l2, dram, l1_hits: l1Hits, l2_hits: l2Hits }: Flow): { bands: Band[]; boxes: Box[] } {
  const cached = spaces.filter(({ name }) => name !== "Shared").length;
  const bands: Band[] = [];
  const boxes: Box[] = [{ column: 0, row: 0, rows: spaces.length, name: "Lanes" }];
  spaces.forEach(({ name, requested, served, excess = 1 }, row) => {
    const unit = name === "Shared" ? "wavefronts" : "sectors";
    const notes = excess >= 1.05 ? [`${times(excess)} the`, `${unit} needed`] : ["in whole", unit];
    boxes.push({ column: 1, row, rows: 1, name });
    if (name === "Shared") boxes.push({ column: 2, row, rows: 1, name: "Banks" });
    bands.push({ from: 0, row, bytes: requested, notes: ["requested"] });
    bands.push({ from: 1, row, bytes: served ?? (requested ? undefined : requested), notes, wasteful: excess >= 1.5 });
  });
  boxes.push(
    { column: 2, row: 0, rows: cached, name: "L1 cache", hits: l1Hits },
    { column: 3, row: 0, rows: cached, name: "L2 cache", hits: l2Hits },
    { column: 4, row: 0, rows: cached, name: "DRAM" },
  );
  const beyond = (from: number, level: Level | undefined): Band => ({
    from,
    row: (cached - 1) / 2,
    bytes: level && level.read + level.written,
    hedge: level?.hedge,
    notes: level ? [`${bytes(level.read)} read`, `${bytes(level.written)} written`] : [],
  });
  return { bands: [...bands, beyond(2, l2), beyond(3, dram)], boxes };
}

function Diagram({ bands, boxes }: { bands: Band[]; boxes: Box[] }) {
  const frame = useRef<HTMLDivElement>(null);
  const width = Math.max(useSize(frame).width, 640);
  const boxWidth = width < 1000 ? 58 : 104;
  const most = largest(bands.map((band) => band.bytes ?? 0)) || 1;
  const x = (column: number) => 0.5 + (column * (width - boxWidth - 1)) / 4;
  const pitch = rowHeight + 10;
  return (
    <div class="table" ref={frame}>
      <svg class="chart flow" width={width} height={pitch * (boxes[0]?.rows ?? 1) - 4}>
        {bands.map(({ from, row, bytes: amount, hedge = "", notes, wasteful }) => {
          const [start, end, y] = [x(from) + boxWidth, x(from + 1), row * pitch + rowHeight / 2 - 4];
          const thickness = Math.max(1, (thickest * (amount ?? 0)) / most);
          return (
            <g key={`${from} ${row}`} text-anchor="middle">
              <path
                class={amount === undefined ? "band unknown" : wasteful ? "band wasteful" : "band"}
                d={`M${start} ${y}H${end}`}
                stroke-width={thickness}
              />
              <text class={amount === undefined ? "" : "strong"} x={(start + end) / 2} y={y - thickness / 2 - 6}>
                {amount === undefined
                  ? "not known"
                  : (boxWidth < 100 ? (shortHedges[hedge] ?? "") : hedge) + bytes(amount)}
              </text>
              {amount !== undefined &&
                notes.map((note, line) => (
                  <text key={note} x={(start + end) / 2} y={y + thickness / 2 + 14 + 13 * line}>
                    {note}
                  </text>
                ))}
            </g>
          );
        })}
        {boxes.map(({ column, row, rows, name, hits }) => {
          const [middle, top, height] = [x(column) + boxWidth / 2, 2.5 + row * pitch, rows * pitch - 10];
          return (
            <g key={name} text-anchor="middle">
              <rect class="box" x={x(column)} y={top} width={boxWidth} height={height} rx={6} />
              <text class="strong" x={middle} y={top + height / 2 + (hits === undefined ? 0 : -7)}>
                {name}
              </text>
              <text x={middle} y={top + height / 2 + 9}>
                {hits !== undefined && `${percent(hits)} hit`}
              </text>
            </g>
          );
        })}
      </svg>
    </div>
  );
}

export function MemoryFlow({ subject: { listing } }: { subject: Subject }) {
  const { flow, counters, missing, launch_classes: classes } = listing.detail;
  const which = classes.length > 1 ? " of the kind that holds most time" : "";
  return (
    <Panel title="Memory flow" aside={flow && `bytes in one launch${which}`} wide>
      {flow && <Diagram {...layOut(flow)} />}
      {!Object.keys(counters).length && (
        <Missing lacks={missing} what={flow ? "counters" : "counts"}>
          {flow && "They give the caches' hit rates."}
        </Missing>
      )}
    </Panel>
  );
}
