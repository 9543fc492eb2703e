// What a set of instructions adds up to.
import type { Listing } from "./listing";
import type { Traffic } from "./model";
import { sum } from "./numbers";

export function figuresOf(listing: Listing, instructions: number[]) {
  const { counts, simd_width: width } = listing.detail;
  const total = (column: ArrayLike<number>) => sum(instructions.map((index) => column[index] ?? 0));
  const traffic = (kind: "sectors" | "wavefronts" | "local_sectors") =>
    instructions.reduce<Traffic | undefined>((all, index) => {
      const one = listing.accesses.get(index)?.[kind];
      return one && all ? [all[0] + one[0], all[1] + one[1]] : (one ?? all);
    }, undefined);
  const issued = counts && total(counts.warps);
  return {
    samples: total(listing.samples),
    issued,
    busy: counts && issued && width > 1 ? total(counts.lanes) / (width * issued) : undefined,
    guarded: counts && total(counts.lanes_off) ? total(counts.lanes_off) / total(counts.lanes) : undefined,
    sectors: traffic("sectors"),
    wavefronts: traffic("wavefronts"),
    localSectors: traffic("local_sectors"),
  };
}
