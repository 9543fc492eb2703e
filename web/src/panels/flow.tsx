// The bytes of one launch, on their way from the lanes through the caches to DRAM. A band is as thick as its bytes.
import { useRef } from "preact/hooks";
import { bytes, percent, times } from "../data/format";
import type { Access } from "../data/model";
import { largest, sum } from "../data/numbers";
import type { Subject } from "../data/subject";
import { useSize } from "../ui/hooks";
import { Missing, Panel } from "../ui/parts";

const sectorBytes = 32;
const wavefrontBytes = 128;
const [boxWidth, rowHeight, thickest] = [104, 62, 26];

interface Band {
  /** The columns that it joins. */
  from: number;
  to: number;
  row: number;
  bytes: number | undefined;
  note: string;
  wasteful?: boolean;
}

interface Box {
  column: number;
  row: number;
  rows: number;
  name: string;
  note?: string;
}

function flowOf({ kernel, listing }: Subject): { bands: Band[]; boxes: Box[] } {
  const { counters, work } = listing.detail;
  const launches = kernel.collected.counts?.launches ?? 1;
  const requested = (...spaces: string[]) => work && sum(spaces.map((space) => work.bytes?.[space] ?? 0)) / launches;
  const moved = (pick: (access: Access) => [number, number] | undefined, size: number) => {
    const all = [...listing.accesses.values()].map(pick).filter((traffic) => traffic !== undefined);
    const [actual, ideal] = [sum(all.map(([one]) => one)), sum(all.map(([, one]) => one))];
    return actual ? { bytes: (actual * size) / launches, excess: actual / ideal } : undefined;
  };
  const counted = (scale: number, ...names: string[]) =>
    names.some((name) => name in counters) ? scale * sum(names.map((name) => counters[name] ?? 0)) : undefined;
  // Hits and their totals come from different replays, so a rate can read above 100%.
  const hitRate = (name: string) =>
    name in counters ? `${percent(Math.min(1, (counters[name] ?? 0) / 100))} hit` : undefined;
  const direction = (scale: number, read: string, written: string) => ({
    bytes: counted(scale, read, written),
    note: `${bytes(counted(scale, read) ?? 0)} read, ${bytes(counted(scale, written) ?? 0)} written`,
  });
  const sectorsByCounters = (space: string) =>
    counted(sectorBytes, ...["ld", "st"].map((op) => `l1tex__t_sectors_pipe_lsu_mem_${space}_op_${op}.sum`));

  const spaces = [
    {
      name: "Global",
      asked: requested("global", "generic"),
      served: moved((access) => access.sectors, sectorBytes),
      byCounters: sectorsByCounters("global"),
    },
    {
      name: "Local",
      asked: requested("local"),
      served: moved((access) => access.local_sectors, sectorBytes),
      byCounters: sectorsByCounters("local"),
    },
    { name: "Texture", byCounters: counted(sectorBytes, "l1tex__t_sectors_pipe_tex_mem_texture.sum") },
    {
      name: "Shared",
      asked: requested("shared"),
      served: moved((access) => access.wavefronts, wavefrontBytes),
      byCounters: counted(
        wavefrontBytes,
        ...["ld", "st"].map((op) => `l1tex__data_pipe_lsu_wavefronts_mem_shared_op_${op}.sum`),
      ),
    },
  ].filter(({ name, asked, byCounters }) => name === "Global" || Boolean(asked) || Boolean(byCounters));
  const cached = spaces.filter(({ name }) => name !== "Shared").length;

  const bands: Band[] = [];
  const boxes: Box[] = [{ column: 0, row: 0, rows: spaces.length, name: "Lanes" }];
  spaces.forEach(({ name, asked, served, byCounters }, row) => {
    const unit = name === "Shared" ? "wavefronts" : "sectors";
    const wasteful = !!served && served.excess >= 1.5;
    const note = served && served.excess >= 1.05 ? `${times(served.excess)} the ${unit} needed` : `in whole ${unit}`;
    boxes.push({ column: 1, row, rows: 1, name });
    bands.push({ from: 0, to: 1, row, bytes: asked, note: "requested" });
    bands.push({
      from: 1,
      to: 2,
      row,
      bytes: served?.bytes ?? byCounters ?? (asked ? undefined : asked),
      note,
      wasteful,
    });
    if (name === "Shared") boxes.push({ column: 2, row, rows: 1, name: "Banks" });
  });
  boxes.push(
    { column: 2, row: 0, rows: cached, name: "L1 cache", note: hitRate("l1tex__t_sector_hit_rate.pct") },
    { column: 3, row: 0, rows: cached, name: "L2 cache", note: hitRate("lts__t_sector_hit_rate.pct") },
    { column: 4, row: 0, rows: cached, name: "DRAM" },
  );
  const row = (cached - 1) / 2;
  const l2 = direction(
    sectorBytes,
    "lts__t_sectors_srcunit_tex_op_read.sum",
    "lts__t_sectors_srcunit_tex_op_write.sum",
  );
  let dram = direction(1, "dram__bytes_read.sum", "dram__bytes_write.sum");
  if (dram.bytes === undefined && kernel.roofline && kernel.time)
    dram = { bytes: (kernel.roofline.bytes * kernel.time.median) / 1e9, note: "estimated from addresses" };
  bands.push({ from: 2, to: 3, row, ...l2 }, { from: 3, to: 4, row, ...dram });
  return { bands, boxes };
}

function Diagram({ bands, boxes }: { bands: Band[]; boxes: Box[] }) {
  const frame = useRef<HTMLDivElement>(null);
  const width = Math.max(useSize(frame).width, 1000);
  const most = largest(bands.map((band) => band.bytes ?? 0)) || 1;
  const x = (column: number) => 0.5 + (column * (width - boxWidth - 1)) / 4;
  const pitch = rowHeight + 14;
  return (
    <div class="table" ref={frame}>
      <svg class="chart flow" width={width} height={pitch * (boxes[0]?.rows ?? 1) - 8}>
        {bands.map(({ from, to, row, bytes: amount, note, wasteful }) => {
          const [start, end, y] = [x(from) + boxWidth, x(to), 2 + row * pitch + rowHeight / 2];
          const thickness = Math.max(1, (thickest * (amount ?? 0)) / most);
          return (
            <g key={`${from} ${row}`} text-anchor="middle">
              <path
                class={amount === undefined ? "band unknown" : wasteful ? "band wasteful" : "band"}
                d={`M${start} ${y}H${end}`}
                stroke-width={thickness}
              />
              <text class={amount === undefined ? "" : "strong"} x={(start + end) / 2} y={y - thickness / 2 - 6}>
                {amount === undefined ? "not measured" : bytes(Math.round(amount))}
              </text>
              <text x={(start + end) / 2} y={y + thickness / 2 + 14}>
                {amount === undefined ? "" : note}
              </text>
            </g>
          );
        })}
        {boxes.map(({ column, row, rows, name, note }) => {
          const [middle, top, height] = [x(column) + boxWidth / 2, 2.5 + row * pitch, rows * pitch - 14];
          return (
            <g key={name} text-anchor="middle">
              <rect class="box" x={x(column)} y={top} width={boxWidth} height={height} rx={6} />
              <text class="strong" x={middle} y={top + height / 2 + (note ? -3 : 4)}>
                {name}
              </text>
              <text x={middle} y={top + height / 2 + 13}>
                {note}
              </text>
            </g>
          );
        })}
      </svg>
    </div>
  );
}

export function MemoryFlow({ subject }: { subject: Subject }) {
  const { report, kernel, listing } = subject;
  const hasCounters = Object.keys(listing.detail.counters).length > 0;
  const hasAny = hasCounters || !!listing.detail.counts;
  return (
    <Panel title="Memory flow" aside={hasAny && "bytes in one launch"} wide>
      {hasAny && <Diagram {...flowOf(subject)} />}
      {!hasCounters && (
        <Missing report={report} kernel={kernel} what={hasAny ? "counters" : "memory"}>
          {hasAny && "They give the caches' hit rates, and the traffic beyond L1."}
        </Missing>
      )}
    </Panel>
  );
}
