// What is selected in the code view, read from the URL, and what that is in each of the three panes.
import { hex } from "../data/format";
import { type Measure, rankedLines } from "../data/measures";
import type { Finding } from "../data/model";
import { upTo } from "../data/numbers";
import type { Subject } from "../data/subject";
import { numberIn } from "../ui/route";

export type PaneName = "source" | "ptx" | "sass";

export interface Selection {
  /** Where it was made. */
  pane: PaneName;
  instructions: number[];
  /** The hottest of them, or of the finding's, which the other panes scroll to. */
  lead: number | undefined;
  file: number | undefined;
  line: number | undefined;
  ptxLine: number | undefined;
  finding?: Finding;
}

const cleared = { at: undefined, file: undefined, line: undefined, ptx: undefined, finding: undefined };

/** The changes to the URL that select something. */
export const selecting = {
  instruction: ({ listing }: Subject, index: number) => ({ ...cleared, at: `0x${hex(listing.offsets[index] ?? 0)}` }),
  line: ({ report }: Subject, file: number, line: number) => ({ ...cleared, file: report.files[file]?.path, line }),
  ptxLine: (line: number) => ({ ...cleared, ptx: line }),
};

export const hottestFirst = (instructions: number[], measure: Measure) =>
  instructions.toSorted((a, b) => measure.of(b) - measure.of(a));

/** With nothing named in the URL, it is the hottest line. */
export function selectionOf({ report, kernel, listing }: Subject, query: URLSearchParams, measure: Measure): Selection {
  const from = (pane: PaneName, instructions: number[], known: Partial<Selection> = {}): Selection => {
    const [lead] = hottestFirst(instructions, measure);
    const place = listing.place(lead ?? -1);
    const ptxLine = listing.ptxLineOf[lead ?? -1];
    return { pane, instructions, lead, file: place?.file, line: place?.line, ptxLine, ...known };
  };
  const finding = kernel.findings[numberIn(query, "finding") ?? -1];
  const file = report.files.findIndex(({ path }) => path === (finding?.file ?? query.get("file")));
  const line = finding?.line ?? numberIn(query, "line");
  if (file >= 0 && line !== undefined) {
    const onLine = listing.instructionsOf(file, line);
    const named = finding?.instructions?.length ? finding.instructions : onLine;
    // Time is charged to the instruction that waits, so the costliest of a finding's is the one most waited for.
    const awaited = finding && listing.blames.find(({ cause }) => named.includes(cause));
    return from("source", awaited ? [awaited.cause] : named, { file, line, finding, instructions: named });
  }
  if (finding?.instructions?.length) return from("sass", finding.instructions, { finding });
  const ptxLine = numberIn(query, "ptx");
  if (ptxLine !== undefined) return from("ptx", listing.byPtxLine.get(ptxLine) ?? [], { ptxLine });
  const index = listing.indexAt(numberIn(query, "at") ?? -1);
  if (index !== undefined) return from("sass", [index]);
  const [hottest] = rankedLines(listing, measure);
  if (hottest) return from("source", hottest.instructions);
  return from("sass", hottestFirst(upTo(listing.size), measure).slice(0, 1));
}
