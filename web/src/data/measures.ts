// Everything that can colour the gutter: a figure for each instruction, and how figures combine into a line's.
import { compact, finePercent, inWords, whole } from "./format";
import { stallMeanings } from "./glossary";
import { byIndex, type Listing } from "./listing";
import type { Figure, ToolReport, Traffic } from "./model";
import { largest, sum } from "./numbers";

export interface Measure {
  key: string;
  label: string;
  group: string;
  /** Its entry in the glossary. */
  term: string;
  /** What `--collect` must name, if it was not measured. */
  lacks?: string;
  of: (instruction: number) => number;
  combine: (values: Iterable<number>) => number;
  /** In place of that, for a share. */
  ofAll?: (instructions: number[]) => number;
  format: (value: number) => string;
}

/** The reasons that have samples, the commonest first. */
export const stallReasons = (listing: Listing) =>
  Object.entries(listing.detail.stalls)
    .map(([reason, column]) => ({ reason, column, samples: sum(column) }))
    .filter(({ samples }) => samples > 0)
    .sort((a, b) => b.samples - a.samples);

export const reasonName = (reason: string) => stallMeanings[reason]?.[0] ?? inWords(reason);

const excess = (traffic: Traffic | undefined) => (traffic ? traffic[0] - traffic[1] : 0);

export const toolKey = (tool: ToolReport, column: string) => `tool:${tool.name}:${column}`;

export function sumOver(figures: Map<number, Figure>, instructions: Iterable<number>): Figure | undefined {
  const found = [...instructions].map((index) => figures.get(index)).filter((figure) => figure !== undefined);
  if (!found[0]) return undefined;
  return [sum(found.map(([value]) => value)), found[0][1] === null ? null : sum(found.map(([, outOf]) => outOf ?? 0))];
}

const sixDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });
const toolNumber = (value: number) => (Number.isInteger(value) ? whole(value) : sixDigits.format(value));

export function figureText(figure: Figure | undefined) {
  if (!figure) return "";
  const [value, outOf] = figure;
  if (outOf === null) return toolNumber(value);
  return `${toolNumber(value)} of ${toolNumber(outOf)}${outOf ? ` (${finePercent(value / outOf)})` : ""}`;
}

export function measuresOf(listing: Listing, memoryMeasured: boolean): Measure[] {
  const { detail, accesses, requests } = listing;
  const { counts, simd_width: width } = detail;
  const measures: Measure[] = [];
  const group =
    (name: string, common: Partial<Measure>) =>
    (key: string, label: string, of: (index: number) => number | undefined, more: Partial<Measure> = {}) => {
      const plain = { key, label, term: key, group: name, combine: sum, format: compact };
      measures.push({ ...plain, of: (index) => of(index) ?? 0, ...common, ...more });
    };

  const sampled = group("Time", {
    lacks: listing.totalSamples ? undefined : "stalls",
    format: (samples) => finePercent(samples / listing.totalSamples),
  });
  sampled("time", "Time", (index) => listing.samples[index]);
  const caused = new Map<number, number>();
  for (const { cause, samples } of listing.blames) caused.set(cause, (caused.get(cause) ?? 0) + samples);
  sampled("caused", "Waiting caused", (index) => caused.get(index));
  for (const { reason, column } of stallReasons(listing))
    sampled(`stall:${reason}`, reasonName(reason), (index) => column[index], { group: "Time, by stall reason" });

  const count = group("Counts", { lacks: counts ? undefined : "counts" });
  count("issued", "Instructions issued", (index) => counts?.warps[index]);
  if (width > 1)
    count("idle", "Idle lanes", (index) => width * (counts?.warps[index] ?? 0) - (counts?.lanes[index] ?? 0));
  count("divergent", "Divergent branches", (index) => listing.branches.get(index)?.divergent);

  const memory = group("Memory", { lacks: memoryMeasured ? undefined : "memory" });
  memory("sectors", "Sectors", (index) => accesses.get(index)?.sectors?.[0]);
  memory("wasted", "Wasted sectors", (index) => excess(accesses.get(index)?.sectors));
  memory("conflicts", "Bank conflicts", (index) => excess(accesses.get(index)?.wavefronts));
  memory("local", "Local sectors", (index) => accesses.get(index)?.local_sectors?.[0]);

  const fromCode = group("From the code alone", { format: whole });
  fromCode("size", "Instructions", () => 1);
  if (detail.live_registers.length)
    fromCode("live", "Live registers", (index) => detail.live_registers[index], { combine: largest });
  if ([...requests.values()].some(({ predicted }) => predicted))
    fromCode("predicted", "Trips for a request", (index) => requests.get(index)?.predicted, { combine: largest });

  for (const tool of detail.tools ?? []) {
    for (const column of tool.columns) {
      const figures = byIndex(column.figures);
      const ofAll = (instructions: number[]) => {
        const [value, outOf] = sumOver(figures, instructions) ?? [0, null];
        return outOf === null ? value : value / (outOf || Infinity);
      };
      const format =
        column.figures.values[0]?.[1] === null
          ? (value: number) => (Number.isInteger(value) ? compact(value) : toolNumber(value))
          : finePercent;
      group(`Tool ${tool.name}`, { ofAll, format })(toolKey(tool, column.name), column.name, (index) => ofAll([index]));
    }
  }
  return measures;
}

export const over = (measure: Measure, instructions: number[] | undefined) =>
  instructions ? (measure.ofAll?.(instructions) ?? measure.combine(instructions.map(measure.of))) : 0;

/** The source lines, the largest by `measure` first. */
export function rankedLines(listing: Listing, measure: Measure) {
  return [...listing.byLine]
    .flatMap(([file, lines]) =>
      [...lines].map(([line, instructions]) => ({ file, line, instructions, value: over(measure, instructions) })),
    )
    .sort((a, b) => b.value - a.value);
}
