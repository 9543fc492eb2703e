// The whole program's timeline: its steps, the host's calls, the work on each stream, and NVTX ranges.
import { useMemo } from "preact/hooks";
import { useChunk } from "../data/chunks";
import { bytes, duration, inUnit, whole } from "../data/format";
import type { Kernel, Report, Spans, SpanTrack } from "../data/model";
import { append, largest, runningSum } from "../data/numbers";
import { kernelLink } from "../ui/finding";
import { seriesColour } from "../ui/hooks";
import { Blank, Missing, Swatch } from "../ui/parts";
import { amended, go } from "../ui/route";
import { Activity } from "./busy";
import { type Row, type Span, stack } from "./paint";
import { Tracks } from "./tracks";

// As profile::Span::Kind numbers them.
const [probedKernel, copy, memset] = [1, 2, 5];
const kernelsWithRows = 30;
const mostRowsOfAKernel = 4;

const launchLink = (kernel: Kernel) => kernelLink(kernel, ...(kernel.warp_timelines ? ["warps"] : []));

function spansOf(report: Report, names: string[], track: SpanTrack): Span[] {
  const ranks = new Map(report.kernels.map(({ id }, rank) => [id, rank]));
  return runningSum(track.start_steps).map((start, index) => {
    const [length = 0, kind = 0, moved = 0] = [track.lengths[index], track.kinds[index], track.bytes[index]];
    const label = names[track.names[index] ?? -1] ?? "";
    const rank = kind <= probedKernel ? (ranks.get(label) ?? -1) : -1;
    const kernel = report.kernels[rank];
    const name = kernel?.display_name ?? label;
    const more = () => {
      if (kind === probedKernel) return "\nProbed, so it ran longer than it would have";
      return moved && length ? `, ${bytes(moved)} at ${inUnit((moved * 1e9) / length, "B/s")}` : "";
    };
    return {
      start,
      end: start + length,
      name: kind === probedKernel ? `${name} (probed)` : name,
      colour: kernel ? seriesColour(rank) : kind === copy || kind === memset ? "copy" : "range",
      tip: () => `${name}\n${duration(length)}${more()}`,
      href: kernel && launchLink(kernel),
    };
  });
}

function labelOf({ kind, number }: SpanTrack): string {
  if (kind === "stream") return `Stream ${number}`;
  if (kind === "ranges") return `NVTX, stream ${number}`;
  return number ? `NVTX, thread ${number}` : "NVTX";
}

function hostRows({ names, rows }: Spans["host"]): Row[] {
  return rows.flatMap((row) => {
    const spans = runningSum(row.start_steps).map((start, index) => {
      const length = row.lengths[index] ?? 0;
      const [name = "", colour = ""] = names[row.names[index] ?? -1] ?? [];
      return { start, end: start + length, name, colour, tip: () => `${name}\n${duration(length)}` };
    });
    return [
      ...stack(spans).map((one, depth) => ({ ...one, height: 24, label: depth ? "" : row.label })),
      { height: 4 },
    ];
  });
}

function rowsOf(report: Report, { names, tracks, host }: Spans): Row[] {
  const ownerOf = ({ process, device, kind }: SpanTrack) =>
    `${process}, ${kind === "host_ranges" ? "host" : `GPU ${device}`}`;
  const onGpus = new Set(tracks.filter(({ kind }) => kind === "stream").map(ownerOf));
  const order = (track: SpanTrack) => [track.process, track.kind === "host_ranges" ? -1 : track.device, track.number];
  const sorted = tracks.toSorted(
    (a, b) =>
      order(a)
        .map((part, at) => part - (order(b)[at] ?? 0))
        .find(Boolean) ?? 0,
  );
  const launches = new Map<string | undefined, Span[]>();
  const streams = sorted.flatMap<Row>((track, position) => {
    const before = sorted[position - 1];
    const heading = onGpus.size > 1 && (!before || ownerOf(before) !== ownerOf(track));
    const spans = spansOf(report, names, track);
    for (const span of spans) append(launches, span.href, span);
    const height = track.kind === "stream" ? 34 : 24;
    return [
      ...(heading ? [{ label: `PID ${ownerOf(track)}`, height: 28, ruled: position > 0 }] : []),
      { height: 8, ruled: position > 0 && !heading },
      ...stack(spans).map((row, depth) => ({
        ...row,
        height,
        label: depth ? "" : labelOf(track),
      })),
      { height: 7 },
    ];
  });
  const kernels = report.kernels.slice(0, kernelsWithRows).flatMap((kernel) => {
    const own = (launches.get(launchLink(kernel)) ?? []).map((span) => ({ ...span, name: undefined }));
    const rows = stack(own.sort((a, b) => a.start - b.start));
    const [from, to] = [own[0]?.start ?? 0, largest(own.map(({ end }) => end))];
    const margin = (to - from) / 20;
    return rows.slice(0, mostRowsOfAKernel).map((row, depth) => ({
      ...row,
      height: 22,
      label: depth ? "" : kernel.display_name,
      tip: () => kernel.display_name,
      onClick: () => go(amended({ from: Math.round(from - margin), to: Math.round(to + margin) })),
    }));
  });
  const rule = { height: 10, ruled: true };
  return [...streams, ...(host.rows.length ? [rule] : []), ...hostRows(host), rule, ...kernels];
}

export function ProgramTimeline({ report, query }: { report: Report; query: URLSearchParams }) {
  const spans = useChunk<Spans>(report.has_timeline ? "timeline" : undefined);
  const rows = useMemo(() => spans && rowsOf(report, spans), [report, spans]);
  const activity = useMemo(() => spans?.gaps && new Activity(spans.gaps), [spans]);
  if (!report.has_timeline) {
    return (
      <Blank>
        <Missing lacks={{ timeline: { command: report.command } }} what="timeline" />
      </Blank>
    );
  }
  if (!spans || !rows) return null;
  const lost = spans.left_out + spans.dropped;
  return (
    <Tracks
      rows={rows}
      length={Math.max(1, largest(rows.map(({ ends }) => ends?.at(-1) ?? 0)))}
      query={query}
      activity={activity}
    >
      <span class="dim clip hint">Click a launch for its kernel, or a name to zoom to its launches.</span>
      {spans.tracks.some(({ kinds }) => kinds.includes(copy)) && (
        <span class="key">
          <Swatch colour="copy" />
          copies
        </span>
      )}
      {lost > 0 && (
        <span class="bad" data-tip="A page holds the first 200,000. --format perfetto writes all that the profile has.">
          {whole(lost)} more not shown
        </span>
      )}
    </Tracks>
  );
}
