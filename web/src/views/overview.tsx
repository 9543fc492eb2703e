// A kernel's verdict, its findings and hottest lines, and then how it uses each part of the GPU.
import { atMost, counted, inUnit, inWords, kibibytes, percent, times, whole, sentence } from "../data/format";
import type { Subject } from "../data/subject";
import { InstructionMix, Stalls, Utilization } from "../panels/bars";
import { MemoryFlow } from "../panels/flow";
import { OccupancyPanel } from "../panels/occupancy";
import { RooflinePanel } from "../panels/roofline";
import { Callers, Counters, HotLines, Launches } from "../panels/tables";
import { Tools } from "../panels/tools";
import { FindingCard } from "../ui/finding";
import { Facts, Panel } from "../ui/parts";
import { Passages } from "../ui/passages";
import { Bound } from "./summary";

function KernelFacts({ subject: { kernel, listing } }: { subject: Subject }) {
  const { time, count, occupancy, lanes_busy: busy, spill_stores: stores = 0, spill_loads: loads = 0 } = kernel;
  const { flops = 0, launch_classes: classes } = listing.detail;
  return (
    <Facts
      facts={[
        [
          classes.length > 1 ? "Each launch of the first kind" : "Each launch",
          time && atMost(time.probed, time.median),
          time?.probed ? "probed" : "median",
        ],
        ["Launches", count !== undefined && whole(count)],
        ["Occupancy", occupancy !== undefined && percent(occupancy), "occupancy"],
        ["Lanes busy", busy !== undefined && percent(busy), "busy"],
        ["Work in a launch", flops > 0 && inUnit(flops, "FLOP")],
        ["Registers", kernel.registers !== undefined && whole(kernel.registers), "registers"],
        ["Shared", kibibytes(kernel.shared), "shared"],
        ["Stack", !!kernel.stack && kibibytes(kernel.stack), "stack"],
        ["Spills", stores + loads > 0 && `${kibibytes(stores)} out, ${kibibytes(loads)} in`, "spills"],
        ["Room for spills", !!kernel.spill_room && kibibytes(kernel.spill_room)],
        ["Instructions", kernel.instructions !== undefined && whole(kernel.instructions), "size"],
      ]}
    />
  );
}

function Provenance({ subject: { kernel } }: { subject: Subject }) {
  const entries = Object.entries(kernel.collected).flatMap(([what, how]) => (how ? [{ what, ...how }] : []));
  if (!entries.length) return null;
  return (
    <Panel title="Where these figures come from" wide>
      <ul class="notes">
        {entries.map(({ what, status, launches, reason }) => (
          <li key={what}>
            {inWords(what)}: {status}
            {status !== "skipped" && `, over ${whole(launches)} of ${counted(kernel.count ?? launches, "launch")}`}
            {reason && `; ${reason}`}
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function Overview({ subject }: { subject: Subject }) {
  const { report, kernel, listing } = subject;
  return (
    <div class="scroll">
      <div class="sheet">
        <div>
          {kernel.verdict && (
            <p class="lead">
              {kernel.bound && <Bound bound={kernel.bound} />}
              {sentence(kernel.verdict)}
            </p>
          )}
          <KernelFacts subject={subject} />
        </div>
        {kernel.listed && report.rules.length > 0 && (
          <Panel title="Findings">
            {!kernel.findings.length && (
              <p class="dim">
                {kernel.library
                  ? `This kernel is from ${kernel.library}, so there is no source of yours to give advice on.`
                  : "No rule has anything to say of this kernel."}
              </p>
            )}
            {kernel.unexplained_speedup && (
              <p>
                It is far from the GPU's peaks, and no finding explains that. At most{" "}
                {times(kernel.unexplained_speedup)} is left to gain; the hottest lines show where the time is.
              </p>
            )}
            {kernel.measured_speedup && (
              <p>
                It was <b>{times(kernel.measured_speedup)}</b> faster when its fixes were tried together.
              </p>
            )}
            <div class="cards">
              {kernel.findings.map((finding, index) => (
                <FindingCard key={index} finding={finding} kernel={kernel} />
              ))}
            </div>
          </Panel>
        )}
        <HotLines subject={subject} />
        {listing.detail.pipeline.length > 0 && (
          <Panel title="Its pipeline and warp roles">
            <Passages name="roles" passages={listing.detail.pipeline} />
          </Panel>
        )}
        <Callers subject={subject} />
        <div class="panels">
          <Tools subject={subject} />
          {kernel.cuda && <Utilization subject={subject} />}
          {kernel.cuda && <Stalls subject={subject} />}
          <InstructionMix subject={subject} />
          {kernel.cuda && <RooflinePanel subject={subject} />}
          {kernel.cuda && <MemoryFlow subject={subject} />}
          <OccupancyPanel subject={subject} />
          <Launches subject={subject} />
          <Counters subject={subject} />
          <Provenance subject={subject} />
        </div>
      </div>
    </div>
  );
}
