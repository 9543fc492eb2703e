// One launch on the GPU: how full each multiprocessor was over time and, for one of them, every warp in its slot.
import { useMemo } from "preact/hooks";
import { useChunk } from "../data/chunks";
import { counted, dimensions, duration, percent, tidy, times, whole } from "../data/format";
import type { Launch, SmWarps } from "../data/model";
import { append, largest, runningSum, sum, upTo } from "../data/numbers";
import type { Subject } from "../data/subject";
import { useKeys } from "../ui/hooks";
import { Blank, Facts, Missing } from "../ui/parts";
import { amend, numberIn } from "../ui/route";
import { type Row, type Span, stack } from "./paint";
import { Tracks } from "./tracks";

const mostPassesInTip = 8;

function slotRows(warps: SmWarps, marks: string[], slowest: number | undefined): Row[] {
  const passes = new Map<number, { mark: string; after: number }[]>();
  for (let at = 0; at < warps.passes.length; at += 3) {
    const [warp = 0, mark = 0, after = 0] = warps.passes.slice(at, at + 3);
    append(passes, warp, { mark: marks[mark] ?? "", after });
  }
  const slots = new Map<number, Span[]>();
  const colours = new Map<number, string>();
  runningSum(warps.start_steps).forEach((start, index) => {
    const [length = 0, block = 0, number = 0] = [warps.lengths[index], warps.blocks[index], warps.numbers[index]];
    const own = passes.get(index) ?? [];
    // Blocks take turns at a few shades, so that one can be told from the next.
    if (!colours.has(block)) colours.set(block, `block-${colours.size % 3}`);
    append(slots, warps.slots[index] ?? 0, {
      start,
      end: start + length,
      colour: block === slowest ? "heat" : (colours.get(block) ?? ""),
      passes: own.map(({ after }) => start + after),
      tip: () =>
        [
          `Block ${whole(block)}, warp ${number}: ${duration(length)}`,
          ...own.slice(0, mostPassesInTip).map(({ mark, after }) => `${mark} after ${duration(after)}`),
        ].join("\n"),
    });
  });
  return [...slots]
    .sort(([a], [b]) => a - b)
    .flatMap(([slot, spans], position) =>
      stack(spans).map((row, depth) => ({
        ...row,
        height: slots.size > 16 ? 7 : 14,
        label: depth || (slots.size > 16 && position % 8 !== 1) ? "" : `    slot ${slot}`,
      })),
    );
}

function rowsOf(launch: Launch, slots: number, opened: number | undefined): Row[] {
  const bins = largest(launch.sms.map(({ load }) => load.length));
  const binAt = (time: number) => Math.min(bins - 1, Math.floor((time / launch.length) * bins));
  const all = upTo(bins).map((bin) => sum(launch.sms.map(({ load }) => load[bin] ?? 0)));
  const [peak, fullest] = [largest(all), largest(launch.sms.map(({ load }) => largest(load)))];
  const count = Math.max(launch.multiprocessors, largest(launch.sms.map(({ sm }) => sm + 1)));
  const height = Math.max(4, Math.min(14, Math.floor((innerHeight - 330) / count)));
  const last = launch.last?.sm;
  const labelEvery = height > 12 ? 1 : height > 6 ? 4 : 12;
  const rows: Row[] = [
    {
      label: "Warps on the GPU",
      note: `up to ${percent(peak / (count * slots))} of its slots`,
      height: 72,
      load: all.map((warps) => warps / peak),
      tip: (time) => `About ${counted(all[binAt(time)] ?? 0, "warp")}, in ${whole(count * slots)} slots`,
    },
    { height: 12, ruled: true },
  ];
  for (const number of upTo(count)) {
    const use = launch.sms.find(({ sm }) => sm === number);
    const isOpen = number === opened && !!use;
    const isLast = number === last && count > 1;
    const isLabelled = number % labelEvery === 0 && [opened, last].every((other = -9) => Math.abs(number - other) > 1);
    if (isOpen) rows.push({ height: 6 }, { height: 4, ruled: true });
    rows.push({
      label: isLast ? `SM ${number}, the last` : isOpen || isLabelled ? `SM ${number}` : "",
      height: isOpen ? 20 : isLast ? 16 : height,
      colour: isLast ? "heat" : undefined,
      opened: isOpen,
      load: use?.load.map((warps) => warps / fullest) ?? [],
      tip: (time) =>
        use
          ? `SM ${number}: ${counted(use.load[binAt(time)] ?? 0, "warp")} at this time\n` +
            `${counted(use.blocks, "block")} in all, busy for ${duration(use.busy)}`
          : `SM ${number} ran no warp`,
      onClick: use && (() => amend({ sm: isOpen ? undefined : number })),
    });
    if (!isOpen) continue;
    const absent = { label: "Too many to show", height: 24, tip: () => "--format perfetto writes every warp." };
    rows.push(
      { height: 4 },
      ...(use.warps ? slotRows(use.warps, launch.marks, launch.last?.block) : [absent]),
      { height: 6 },
      { height: 6, ruled: true },
    );
  }
  return rows;
}

export function WarpTimeline({
  subject: { report, kernel, listing },
  query,
}: {
  subject: Subject;
  query: URLSearchParams;
}) {
  const count = kernel.warp_timelines ?? 0;
  const chosen = upTo(count).find((number) => number + 1 === numberIn(query, "launch")) ?? 0;
  const launch = useChunk<Launch>(count ? `warps-${report.kernels.indexOf(kernel)}-${chosen}` : undefined);
  const opened = numberIn(query, "sm");
  const slots = listing.detail.occupancy?.warp_slots ?? 64;
  const rows = useMemo(() => launch && rowsOf(launch, slots, opened), [launch, slots, opened]);
  const last = launch?.last;
  const openLast = () => amend({ sm: last?.sm, from: undefined, to: undefined });
  useKeys({ l: openLast });
  if (!count) {
    const leftOut = (kernel.collected.warps?.status ?? "skipped") !== "skipped";
    return (
      <Blank>
        {leftOut ? (
          "A page has the warps of only its longest-running kernels. Make one for this kernel alone, with --kernel."
        ) : (
          <Missing lacks={listing.detail.missing} what="warps">
            They show how a launch fills the multiprocessors, its waves and its tail.
          </Missing>
        )}
      </Blank>
    );
  }
  if (!launch || !rows) return null;
  const isWhole = launch.warps_recorded === launch.warps_launched;
  return (
    <div class="warps">
      <Facts
        facts={[
          ["This launch", duration(launch.length), "traced"],
          ["Grid", dimensions(launch.grid)],
          ["Block", dimensions(launch.block)],
          ["Waves", isWhole && (launch.waves < 0.01 ? "<0.01" : tidy(launch.waves.toFixed(2))), "waves"],
          ["Achieved occupancy", isWhole && percent(launch.achieved_occupancy), "achieved"],
          ["Tail", isWhole && percent(launch.tail), "tail"],
          ["SMs idle", isWhole && percent(launch.idle), "unused"],
          ["Imbalance", isWhole && times(launch.imbalance), "imbalance"],
          ["Median block", duration(launch.median_block)],
          ["Slowest block", duration(launch.slowest_block)],
          ["Warps recorded", !isWhole && `${whole(launch.warps_recorded)} of ${whole(launch.warps_launched)}`],
        ]}
      />
      {last && isWhole && (
        <p class="straggler">
          <button onClick={openLast}>SM {last.sm}</button> finishes last, at <b>{duration(last.end)}</b>; half have
          finished by {duration(last.median_end)}. Its slowest block, {whole(last.block)}, takes{" "}
          {duration(last.block_length)}.
        </p>
      )}
      <Tracks key={chosen} rows={rows} length={Math.max(1, launch.length)} query={query}>
        {count > 1 && (
          <label>
            Launch
            <select
              value={chosen + 1}
              onChange={({ currentTarget }) => amend({ launch: currentTarget.value, from: undefined, to: undefined })}
            >
              {upTo(count).map((number) => (
                <option key={number} value={number + 1}>
                  {number + 1} of {count}
                </option>
              ))}
            </select>
          </label>
        )}
        <label>
          Single warps of
          <select
            value={opened ?? ""}
            onChange={({ currentTarget }) => amend({ sm: currentTarget.value || undefined })}
          >
            <option value="">no SM</option>
            {launch.sms.map(({ sm }) => (
              <option key={sm} value={sm}>
                SM {sm}
              </option>
            ))}
          </select>
        </label>
        <span class="dim clip hint">
          Each row is a multiprocessor, and stronger colour is more warps. Click one to open it.
        </span>
      </Tracks>
    </div>
  );
}
