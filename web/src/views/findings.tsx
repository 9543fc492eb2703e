// Every finding of every kernel in one table, the most valuable first.
import { useMemo } from "preact/hooks";
import { atMost, counted, inWords, placeName, times, sentence } from "../data/format";
import type { Finding, Kernel, Report } from "../data/model";
import { findingLink, gainOf, kernelLink, Mark } from "../ui/finding";
import { Table } from "../ui/table";

export interface Fix {
  kernel: Kernel;
  finding: Finding;
  /** In all the kernels that it is in. */
  saved: number;
  /** The other kernels that were made from the same line, and have it too. */
  others: number;
}

export const isWarning = ({ finding }: Fix) => finding.severity === "warning";

export const rankedFixes = ({ kernels, fixes }: Report): Fix[] =>
  fixes.flatMap(({ saved, others, ...ranks }) => {
    const kernel = kernels[ranks.kernel];
    const finding = kernel?.findings[ranks.finding];
    return kernel && finding ? { kernel, finding, saved, others } : [];
  });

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
          {
            title: "Gain",
            term: "speedup",
            value: ({ finding }) => gainOf(finding),
            cell: ({ finding }) => `${times(gainOf(finding) ?? 1)}${finding.measured_speedup ? " tried" : ""}`,
          },
          {
            title: "Saves",
            value: ({ saved }) => saved || undefined,
            cell: ({ kernel, saved }) => atMost(!!kernel.time?.probed, saved),
          },
        ]}
      />
    </div>
  );
}
