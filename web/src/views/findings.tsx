// Every finding of every kernel in one table, the most valuable first.
import { useMemo } from "preact/hooks";
import { counted, duration, inWords, placeName, times, sentence } from "../data/format";
import type { Finding, Kernel, Report } from "../data/model";
import { findingLink, kernelLink, Mark, timeSaved } from "../ui/finding";
import { Table } from "../ui/table";

export interface Fix {
  kernel: Kernel;
  finding: Finding;
  /** In all the kernels that it is in. */
  saved: number;
  /** The other kernels that were made from the same line, and have it too. */
  others: number;
}

const isWarning = ({ finding }: Fix) => Number(finding.severity === "warning");

/** One for each cause, as it is in the kernel where it costs the most. */
export function rankedFixes({ kernels }: Report): Fix[] {
  const byValue = (a: Fix, b: Fix) => isWarning(b) - isWarning(a) || b.saved - a.saved;
  const all = kernels.flatMap((kernel) =>
    kernel.findings.map((finding) => ({ kernel, finding, saved: timeSaved(kernel, finding), others: 0 })),
  );
  const causes = new Map<unknown, Fix>();
  for (const fix of all.sort(byValue)) {
    const { rule, file, line } = fix.finding;
    const key = file ? JSON.stringify([rule, file, line]) : fix;
    const first = causes.get(key);
    if (!first || first.kernel === fix.kernel) causes.set(first ? fix : key, fix);
    else causes.set(key, { ...first, saved: first.saved + fix.saved, others: first.others + 1 });
  }
  return [...causes.values()].sort(byValue);
}

export function AllFindings({ report }: { report: Report }) {
  const fixes = useMemo(() => rankedFixes(report), [report]);
  const warnings = fixes.filter(isWarning).length;
  const href = ({ kernel, finding }: Fix) => findingLink(kernel, finding);
  return (
    <div class="sheet">
      <header class="headline">
        <h1>
          {counted(warnings, "warning")} and {counted(fixes.length - warnings, "note")}
        </h1>
        <p class="where">A note is a pattern that has not been shown to cost much.</p>
      </header>
      <Table
        name="sort"
        rows={fixes}
        href={href}
        columns={[
          {
            title: "Finding",
            class: "name",
            value: ({ finding }) => finding.rule,
            cell: (fix) => (
              <>
                <div class="title">
                  <Mark severity={fix.finding.severity} />
                  <a href={href(fix)}>{inWords(fix.finding.rule)}</a>
                </div>
                <div class="verdict">{sentence(fix.finding.message ?? "")}</div>
              </>
            ),
          },
          {
            title: "Kernel",
            class: "place",
            value: ({ kernel }) => kernel.display_name,
            cell: ({ kernel, others }) => (
              <>
                <a href={kernelLink(kernel)}>{kernel.display_name}</a>
                {others > 0 && <div class="caption">and {others} more</div>}
              </>
            ),
          },
          { title: "Line", class: "place", value: ({ finding: { file, line } }) => file && placeName(file, line) },
          { title: "Gain", term: "speedup", value: ({ finding }) => finding.estimated_speedup, format: times },
          { title: "Saves", value: ({ saved }) => Math.round(saved) || undefined, format: duration },
        ]}
      />
    </div>
  );
}
