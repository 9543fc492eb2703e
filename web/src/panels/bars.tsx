// The overview's bar charts: how busy each unit is, what warps wait for, and which instructions they issue.
import { counted, finePercent, inWords, percent } from "../data/format";
import { reasonName, stallReasons } from "../data/measures";
import { sum } from "../data/numbers";
import type { Subject } from "../data/subject";
import { type BarRow, Bars, Missing, Panel } from "../ui/parts";
import { link } from "../ui/route";

const mostBars = 8;

/** Parts of a whole, the largest first, with the small ones as one. */
function Shares({ rows }: { rows: Omit<BarRow, "figure">[] }) {
  const ranked = rows.filter(({ share }) => share > 0).sort((a, b) => b.share - a.share);
  const rest = ranked.length > mostBars ? ranked.splice(mostBars - 1) : [];
  if (rest.length) ranked.push({ label: `${rest.length} others`, share: sum(rest.map(({ share }) => share)) });
  return <Bars rows={ranked.map((row) => ({ ...row, figure: finePercent(row.share) }))} />;
}

export function Utilization({ subject: { listing } }: { subject: Subject }) {
  const { utilization, missing } = listing.detail;
  const units = Object.entries(utilization).sort((a, b) => b[1] - a[1]);
  const rows = units.slice(0, mostBars).map(([unit, share], rank) => ({
    label: inWords(unit),
    term: `unit:${unit}`,
    share,
    figure: percent(share),
    colour: rank === 0 ? "heat" : undefined,
  }));
  return (
    <Panel title="How busy each unit is" term="utilization" aside={rows.length > 0 && "of its peak"}>
      {rows.length ? <Bars rows={rows} /> : <Missing lacks={missing} what={lackOf(listing.detail)} />}
    </Panel>
  );
}

/** What the cost model went without, when it has no answer. */
export const lackOf = ({ counts }: { counts?: unknown }) => (counts ? "verdict" : "counts");

export function Stalls({ subject: { kernel, listing } }: { subject: Subject }) {
  const reasons = stallReasons(listing);
  const worst = reasons.find(({ reason }) => !reason.endsWith("selected"));
  const rows = reasons.map(({ reason, samples }) => ({
    label: reasonName(reason),
    term: `stall:${reason}`,
    share: samples / listing.totalSamples,
    colour: reason === worst?.reason ? "heat" : undefined,
    href: link(["kernel", kernel.id, "code"], { measure: `stall:${reason}` }),
  }));
  return (
    <Panel title="What warps wait for" term="stalls" aside={rows.length > 0 && counted(listing.totalSamples, "sample")}>
      {rows.length ? <Shares rows={rows} /> : <Missing lacks={listing.detail.missing} what="stalls" />}
    </Panel>
  );
}

export function InstructionMix({ subject: { listing } }: { subject: Subject }) {
  const { class_names: names, classes, counts } = listing.detail;
  if (!listing.size) return null;
  const amounts = names.map(() => 0);
  classes.forEach((kind, index) => {
    // The NOPs that pad a kernel's end never run.
    amounts[kind] = (amounts[kind] ?? 0) + (counts?.warps[index] ?? Number(listing.text[index] !== "NOP"));
  });
  const total = sum(amounts);
  return (
    <Panel title="Instruction mix" aside={counts ? "as issued" : "as written, however often they run"}>
      <Shares rows={names.map((name, kind) => ({ label: inWords(name), share: (amounts[kind] ?? 0) / total }))} />
    </Panel>
  );
}
