// All that is known of the selection: its figures, its findings, what it waits for, and the memory that it touches.
import { figuresOf } from "../data/figures";
import { compact, counted, finePercent, hex, oneDecimal, percent, placeName, times, whole } from "../data/format";
import { reasonName } from "../data/measures";
import type { Traffic } from "../data/model";
import { largest, sum } from "../data/numbers";
import type { Subject } from "../data/subject";
import { FindingCard } from "../ui/finding";
import { Bars, type Fact, Facts } from "../ui/parts";
import { amended } from "../ui/route";
import { SassText } from "../ui/syntax";
import { Term } from "../ui/tooltip";
import { MemoryPicture, worstAccess } from "./picture";
import { selecting, type Selection } from "./selection";

const mostReasons = 3;
const mostCauses = 2;

interface Props {
  subject: Subject;
  selection: Selection;
}

const against = (traffic: Traffic | undefined) =>
  !!traffic?.[0] &&
  compact(traffic[0]) + (traffic[0] >= 1.05 * traffic[1] ? `, ${times(traffic[0] / traffic[1])} ideal` : "");

/** What only makes sense of one instruction. */
function factsOfOne({ listing }: Subject, index: number): Fact[] {
  const { counts, loops } = listing.detail;
  const branch = listing.branches.get(index);
  const [warps, lanes] = [counts?.warps[index], counts?.lanes[index]];
  const around = listing.loopsAround(index);
  const polls = around.some((loop) => loops[loop]?.timing_dependent);
  const perAddress = listing.accesses.get(index)?.lanes_per_address;
  return [
    ["Taken by", !!lanes && branch?.taken !== undefined && `${percent(branch.taken / lanes)} of lanes`],
    ["Parts the warp", !!warps && !!branch?.divergent && `${percent(branch.divergent / warps)} of times`, "divergent"],
    ["Lanes at an address", perAddress !== undefined && oneDecimal(perAddress)],
    ["Loop depth", around.length > 0 && `${around.length}${polls ? ", polling" : ""}`, polls ? "polling" : undefined],
  ];
}

function Figures({ subject, selection: { pane, instructions, lead, file, line, ptxLine, finding } }: Props) {
  const { report, listing } = subject;
  const figures = figuresOf(listing, instructions);
  const live = largest(instructions.map((index) => listing.detail.live_registers[index] ?? 0));
  const one = instructions.length === 1 ? lead : undefined;
  const nameOf = (number: number | undefined, at: number | undefined) =>
    placeName(report.files[number ?? -1]?.path ?? "", at);
  const title = {
    source: nameOf(file, line),
    ptx: `PTX line ${ptxLine ?? ""}`,
    sass: `Offset ${hex(listing.offsets[lead ?? 0] ?? 0)}`,
  };
  const frames = pane === "source" ? [] : listing.frames(lead ?? -1);
  return (
    <section class="figures">
      <h3>
        <span class="clip">{title[pane]}</span>
        {(one === undefined || finding) && (
          <small>
            {finding?.instructions?.length ? "the finding's " : ""}
            {counted(instructions.length, "instruction")}
          </small>
        )}
      </h3>
      {!instructions.length && <p class="dim">No machine code comes from this line.</p>}
      {instructions.length > 0 && (
        <Facts
          layout="down"
          facts={[
            ["Time", listing.totalSamples > 0 && finePercent(figures.samples / listing.totalSamples), "time"],
            ["Issued", figures.issued !== undefined && whole(figures.issued), "issued"],
            ["Lanes busy", figures.busy !== undefined && percent(figures.busy), "busy"],
            ["Predicated off", one !== undefined && figures.guarded !== undefined && percent(figures.guarded)],
            ["Sectors", against(figures.sectors), "sectors"],
            ["Wavefronts", against(figures.wavefronts), "wavefront"],
            ["Local sectors", against(figures.localSectors), "local"],
            ["Live registers", live > 0 && whole(live), "live"],
            ...(one === undefined ? [] : factsOfOne(subject, one)),
          ]}
        />
      )}
      {frames.length > 1 && (
        <ol class="frames" aria-label="Inlined calls">
          {frames.map((frame, depth) => (
            <li key={depth} class="clip" data-tip={frame.function}>
              {depth > 0 && "inlined at "}
              <a
                href={
                  report.files[frame.file]?.has_text
                    ? amended(selecting.line(subject, frame.file, frame.line))
                    : undefined
                }
              >
                {nameOf(frame.file, frame.line)}
              </a>
            </li>
          ))}
        </ol>
      )}
    </section>
  );
}

function Waiting({ subject, selection: { instructions } }: Props) {
  const { listing } = subject;
  const selected = new Set(instructions);
  const reasons = Object.entries(listing.detail.stalls)
    .map(([reason, column]) => ({ reason, samples: sum(instructions.map((index) => column[index] ?? 0)) }))
    .filter(({ samples }) => samples > 0)
    .sort((a, b) => b.samples - a.samples);
  const total = sum(reasons.map(({ samples }) => samples));
  const others = (title: string, own: "stalled" | "cause", other: "stalled" | "cause") => {
    const blames = listing.blames.filter((blame) => selected.has(blame[own])).slice(0, mostCauses);
    return (
      blames.length > 0 && (
        <>
          <h4>{title}</h4>
          {blames.map((blame, rank) => (
            <a key={rank} class="cause" href={amended(selecting.instruction(subject, blame[other]))}>
              <code class="clip">
                <span class="comment">{hex(listing.offsets[blame[other]] ?? 0)}</span>{" "}
                <SassText text={listing.text[blame[other]] ?? ""} />
              </code>
              <span data-tip={`${reasonName(blame.reason)}, as a share of the kernel's time`}>
                {finePercent(blame.samples / listing.totalSamples)}
              </span>
            </a>
          ))}
        </>
      )
    );
  };
  const [causes, victims] = [others("Waits for", "stalled", "cause"), others("Holds up", "cause", "stalled")];
  if (!total && !victims) return null;
  return (
    <section class="waiting">
      <h3>
        <Term name="stalls">Stalls</Term>
      </h3>
      <Bars
        rows={reasons.slice(0, mostReasons).map(({ reason, samples }) => ({
          label: reasonName(reason),
          term: `stall:${reason}`,
          share: samples / total,
          figure: percent(samples / total),
        }))}
      />
      {causes}
      {(instructions.length === 1 || !causes) && victims}
    </section>
  );
}

export function Inspector({ subject, selection }: Props) {
  const { report, kernel } = subject;
  const selected = new Set(selection.instructions);
  const path = selection.pane === "source" ? report.files[selection.file ?? -1]?.path : undefined;
  const findings = kernel.findings
    .filter(
      ({ file, line, instructions }) =>
        (path !== undefined && file === path && line === selection.line) ||
        instructions?.some((index) => selected.has(index)),
    )
    .sort((a, b) => Number(b === selection.finding) - Number(a === selection.finding));
  const access =
    worstAccess(subject.listing, selection.finding ? [selection.lead ?? -1] : []) ??
    worstAccess(subject.listing, selection.instructions);
  return (
    <aside class="inspector" aria-label="Selection">
      <Figures subject={subject} selection={selection} />
      {findings.length > 0 && (
        <section class="advice">
          {findings.map((finding, index) => (
            <FindingCard key={index} finding={finding} kernel={kernel} inPlace />
          ))}
        </section>
      )}
      <Waiting subject={subject} selection={selection} />
      {access !== undefined && <MemoryPicture subject={subject} index={access} />}
    </aside>
  );
}
