// The busy and idle time of a stretch of the timeline, from the GPU's gaps.
import type { Gaps } from "../data/model";
import { firstAtLeast, runningSum } from "../data/numbers";

export class Activity {
  private readonly starts: number[];
  private readonly ends: number[];
  private readonly sums: Record<"lengths" | "own", number[]>;

  constructor(readonly gaps: Gaps) {
    this.starts = runningSum(gaps.start_steps);
    this.ends = this.starts.map((start, index) => start + (gaps.lengths[index] ?? 0));
    this.sums = { lengths: runningSum(gaps.lengths), own: runningSum(gaps.own) };
  }

  /** warpsight's own part of a gap is taken to be spread over it. */
  private until(column: "lengths" | "own", time: number): number {
    const index = firstAtLeast(this.ends, time);
    const [start = time, end = time + 1] = [this.starts[index], this.ends[index]];
    const part = Math.max(0, time - start) / (end - start);
    return (this.sums[column][index - 1] ?? 0) + part * (this.gaps[column][index] ?? 0);
  }

  between(from: number, to: number): { busy: number; idle: number; own: number } {
    const gaps = this.until("lengths", to) - this.until("lengths", from);
    const own = this.until("own", to) - this.until("own", from);
    const length = Math.max(0, Math.min(to, this.gaps.to) - Math.max(from, this.gaps.from));
    return { busy: length - gaps, idle: gaps - own, own };
  }
}
