// A kernel's code with its cross-references: which instructions belong to a source or PTX line, and what jumps where.
import type { Access, Detail, Request, Sparse } from "./model";
import { append, firstAtLeast, runningSum, sum } from "./numbers";
import { ptxLines, sassLines } from "./unpacking";

export interface Frame {
  file: number;
  line: number;
  function: string;
}

export interface Blame {
  stalled: number;
  cause: number;
  reason: string;
  samples: number;
}

export interface Jump {
  from: number;
  to: number;
}

const directJump = /^(?:@\S+\s+)?BRA\b.*?(0x[0-9a-f]+)\s*;?$/;

export function byIndex<T>({ index_steps: steps, values }: Sparse<T>): Map<number, T> {
  const indices = runningSum(steps);
  return new Map(values.map((value, at) => [indices[at] ?? -1, value]));
}

export class Listing {
  readonly size: number;
  readonly text: string[];
  readonly offsets: number[];
  readonly accesses: Map<number, Access>;
  readonly requests: Map<number, Request>;
  readonly branches: Map<number, { taken?: number; divergent?: number }>;
  /** Stall samples of all reasons, for each instruction. */
  readonly samples: Float64Array;
  readonly totalSamples: number;
  /** The largest first. */
  readonly blames: Blame[] = [];
  readonly jumps: Jump[];
  readonly ptxLines: string[];
  /** For each instruction: from 1, or 0 if it has none. */
  readonly ptxLineOf: number[];
  /** The instructions whose place is a line, by file and then line. */
  readonly byLine = new Map<number, Map<number, number[]>>();
  readonly byPtxLine = new Map<number, number[]>();
  private readonly locations: number[];
  private readonly chains: { frames: Frame[]; place: Frame | undefined }[];

  constructor(readonly detail: Detail) {
    this.text = sassLines(detail.code);
    this.size = this.text.length;
    this.locations = runningSum(detail.location_steps);
    this.offsets = runningSum(detail.offset_steps);
    this.accesses = byIndex(detail.accesses);
    this.requests = byIndex(detail.requests);
    this.branches = byIndex(detail.branches);
    this.ptxLines = detail.ptx ? ptxLines(detail.ptx.code) : [];
    this.ptxLineOf = runningSum(detail.ptx?.line_steps ?? []);
    this.chains = detail.locations.map(([depth = 0, ...numbers]) => {
      const frames: Frame[] = [];
      for (let at = 0; at < numbers.length; at += 3) {
        const [file = 0, line = 0, name = 0] = numbers.slice(at, at + 3);
        frames.push({ file, line, function: detail.functions[name] ?? "" });
      }
      return { frames, place: frames[depth] };
    });

    this.samples = new Float64Array(this.size);
    for (const column of Object.values(detail.stalls))
      column.forEach((samples, index) => (this.samples[index] = (this.samples[index] ?? 0) + samples));
    this.totalSamples = sum(this.samples);
    for (const [reason, numbers] of Object.entries(detail.blames)) {
      for (let at = 0, stalled = 0; at < numbers.length; at += 3) {
        const [step = 0, distance = 0, samples = 0] = numbers.slice(at, at + 3);
        stalled += step;
        this.blames.push({ stalled, cause: stalled - distance, reason, samples });
      }
    }
    this.blames.sort((a, b) => b.samples - a.samples);

    const jumps = detail.jumps.map(([from, to]) => ({ from, to }));
    this.text.forEach((text, index) => {
      const target = directJump.exec(text)?.[1];
      if (target !== undefined) jumps.push({ from: index, to: this.indexAt(Number(target)) ?? -1 });
      const place = this.place(index);
      if (place) {
        const lines = this.byLine.get(place.file) ?? new Map<number, number[]>();
        this.byLine.set(place.file, lines);
        append(lines, place.line, index);
      }
      const ptxLine = this.ptxLineOf[index];
      if (ptxLine) append(this.byPtxLine, ptxLine, index);
    });
    this.jumps = jumps.filter(({ from, to }) => from >= 0 && to >= 0 && from !== to);
  }

  indexAt(offset: number): number | undefined {
    const index = firstAtLeast(this.offsets, offset);
    return this.offsets[index] === offset ? index : undefined;
  }

  /** The innermost first. */
  frames(index: number): Frame[] {
    return this.chains[this.locations[index] ?? -1]?.frames ?? [];
  }

  /** The innermost frame in the user's own code. */
  place(index: number): Frame | undefined {
    return this.chains[this.locations[index] ?? -1]?.place;
  }

  /** A line's own instructions or, for a line that only calls, those that were inlined there. */
  instructionsOf(file: number, line: number): number[] {
    const own = this.byLine.get(file)?.get(line);
    if (own) return own;
    const passes = this.chains.map(({ frames }) => frames.some((one) => one.file === file && one.line === line));
    return this.locations.flatMap((location, index) => (passes[location] ? [index] : []));
  }

  /** The innermost first. */
  loopsAround(index: number): number[] {
    const loops = [];
    for (let loop = this.detail.loop[index] ?? -1; loop >= 0; loop = this.detail.loops[loop]?.parent ?? -1)
      loops.push(loop);
    return loops;
  }

  /** The lines that each loop covers in one file. Unrolling makes several loops of one, and those are given once. */
  loopLines(file: number): Jump[] {
    const members = new Map<number, number[]>();
    for (let index = 0; index < this.size; ++index) {
      for (const loop of this.loopsAround(index)) append(members, loop, index);
    }
    const lastOf = new Map<number, number>();
    for (const indices of members.values()) {
      const closing = this.frames(indices.at(-1) ?? -1)[0];
      if (closing?.file !== file) continue;
      let [first, last] = [closing.line, closing.line];
      for (const index of indices) {
        const frame = this.frames(index).find((one) => one.file === file && one.function === closing.function);
        if (frame) [first, last] = [Math.min(first, frame.line), Math.max(last, frame.line)];
      }
      // The branch that closes a `for` is on its first line, and what lies above that was only moved into the loop.
      if (last > closing.line) first = closing.line;
      if (last > first) lastOf.set(first, Math.max(last, lastOf.get(first) ?? 0));
    }
    return [...lastOf].map(([first, last]) => ({ from: last - 1, to: first - 1 }));
  }
}
