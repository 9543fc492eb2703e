// What limits occupancy, and what it would be with another block size, register count or amount of shared memory.
import { useState } from "preact/hooks";
import { counted, kibibytes, percent, whole } from "../data/format";
import type { Curve, Occupancy } from "../data/model";
import type { Subject } from "../data/subject";
import { Panel } from "../ui/parts";
import { Plot } from "../ui/plot";

const limits: Partial<Record<string, string>> = {
  warps: "Its warp slots allow no more.",
  blocks: "It holds no more blocks than that, however small they are.",
  registers: "Registers are the limit.",
  shared_memory: "Shared memory is the limit.",
  carveout: "The carve-out of shared memory that it asked for is the limit.",
  barriers: "Named barriers are the limit.",
};

interface CurveProps {
  title: string;
  curve: Curve;
  occupancy: number;
  limiting: boolean;
  format: (value: number) => string;
  ticks: number[];
}

function WhatIf({ title, curve, occupancy, limiting, format, ticks }: CurveProps) {
  const [hovered, setHovered] = useState<number>();
  const point = curve.points[hovered ?? -1];
  return (
    <figure>
      <figcaption>
        <span>
          {title} <b>{format(curve.now)}</b>
        </span>
        {point ? (
          <span class="dim">
            {percent(point[1])} from {format(point[0])}
          </span>
        ) : (
          limiting && <span class="chip hot">the limit</span>
        )}
      </figcaption>
      <Plot
        label={`Occupancy against ${title}`}
        height={140}
        x={curve.points.map(([demand]) => demand)}
        series={[{ colour: limiting ? "heat" : "bar", values: curve.points.map(([, share]) => share) }]}
        formatX={format}
        formatY={percent}
        xTicks={ticks}
        yTicks={[0, 0.5, 1]}
        stepped
        marker={[curve.now, occupancy]}
        onHover={setHovered}
      />
    </figure>
  );
}

/** The nearest smaller demand at which more warps fit. */
function nextStep({ limiter, theoretical, registers, shared }: Occupancy): string {
  const { points } = limiter === "registers" ? registers : shared;
  const better = points.findLastIndex(([, share]) => share > theoretical);
  const [gain, drop] = [points[better]?.[1], points[better + 1]?.[0]];
  if (gain === undefined || drop === undefined) return "";
  if (limiter === "registers") return ` With ${drop - 1} or fewer, it would be ${percent(gain)}.`;
  return limiter === "shared_memory" ? ` Below ${kibibytes(drop)}, it would be ${percent(gain)}.` : "";
}

export function OccupancyPanel({ subject: { listing } }: { subject: Subject }) {
  const { occupancy } = listing.detail;
  if (!occupancy) return null;
  const { theoretical, limiter, blocks, warp_slots: slots, threads, registers, shared } = occupancy;
  const limitedBy = (...names: string[]) => ({
    occupancy: theoretical,
    limiting: theoretical < 1 && names.includes(limiter),
  });
  const mostShared = shared.points.at(-1)?.[0] ?? 0;
  const sharedTicks = [0, 1, 2, 3].map((step) => step * (mostShared > 128 << 10 ? 64 << 10 : 32 << 10));
  return (
    <Panel title="Occupancy" term="occupancy" wide aside={occupancy.block_assumed && "the block size is assumed"}>
      <p>
        A multiprocessor holds {counted(blocks, "block")}, which is {Math.round(theoretical * slots)} of its {slots}{" "}
        warps: <b>{percent(theoretical)}</b>. {theoretical < 1 && (limits[limiter] ?? "") + nextStep(occupancy)}
      </p>
      <div class="thirds">
        <WhatIf
          title="Threads in a block"
          curve={threads}
          format={whole}
          ticks={[32, 256, 512, 768, 1024]}
          {...limitedBy("warps", "blocks")}
        />
        <WhatIf
          title="Registers"
          curve={registers}
          format={whole}
          ticks={[32, 64, 128, 192, 255]}
          {...limitedBy("registers")}
        />
        <WhatIf
          title="Shared memory"
          curve={shared}
          format={kibibytes}
          ticks={sharedTicks.filter((tick) => tick <= mostShared)}
          {...limitedBy("shared_memory")}
        />
      </div>
    </Panel>
  );
}
