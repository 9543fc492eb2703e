// One kernel: its name and tabs, and under them its overview, its code or its warps.
import { useMemo } from "preact/hooks";
import { CodeView } from "../code/view";
import { useChunk } from "../data/chunks";
import { atMost, percent, whole } from "../data/format";
import { Listing } from "../data/listing";
import { measuresOf } from "../data/measures";
import type { Detail, Kernel, Report } from "../data/model";
import type { Subject } from "../data/subject";
import { WarpTimeline } from "../timeline/warps";
import { kernelLink } from "../ui/finding";
import { Tabs } from "../ui/frame";
import { seriesColour, useKeys } from "../ui/hooks";
import { Blank, Swatch } from "../ui/parts";
import { go, type Route } from "../ui/route";
import { Overview } from "./overview";

const tabs = [
  { title: "Overview", path: [] },
  { title: "Code", path: ["code"] },
  { title: "Warps", path: ["warps"] },
];

function Body({ subject, route: { path, query } }: { subject: Subject; route: Route }) {
  if (path[2] === "warps") return <WarpTimeline subject={subject} query={query} />;
  if (path[2] !== "code") return <Overview subject={subject} />;
  if (subject.listing.size) return <CodeView subject={subject} query={query} />;
  return (
    <Blank>
      This kernel was not disassembled
      {subject.report.run ? ", so the profile has none of its code." : ". --resources and --top leave that out."}
    </Blank>
  );
}

export function KernelPage({ report, kernel, route }: { report: Report; kernel: Kernel; route: Route }) {
  const rank = report.kernels.indexOf(kernel);
  const detail = useChunk<Detail>(`kernel-${rank}`);
  const subject = useMemo(() => {
    if (!detail) return undefined;
    const listing = new Listing(detail);
    const memory = listing.accesses.size > 0 || (kernel.collected.memory?.status ?? "skipped") !== "skipped";
    return { report, kernel, listing, measures: measuresOf(listing, memory) };
  }, [report, kernel, detail]);
  const offered = tabs.filter(({ title }) => kernel.cuda || title !== "Warps");
  const neighbour = (step: number) => {
    const other = report.kernels[rank + step];
    const tab = route.path.slice(2).filter((name) => name !== "warps" || other?.cuda);
    return other && kernelLink(other, ...tab);
  };
  const visit = (href: string | undefined) => () => {
    if (href) go(href);
  };
  useKeys({
    "[": visit(neighbour(-1)),
    "]": visit(neighbour(1)),
    ...Object.fromEntries(offered.map(({ path }, index) => [String(index + 1), visit(kernelLink(kernel, ...path))])),
  });
  const arrow = (step: number, label: string, shape: string) => (
    <a class="icon" href={neighbour(step)} aria-label={label} data-tip={report.kernels[rank + step]?.display_name}>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d={shape} />
      </svg>
    </a>
  );
  return (
    <div class="kernel">
      <header class="kernel-bar">
        <h1 class="clip" data-tip={kernel.name.slice(0, 600)}>
          {kernel.time && <Swatch colour={seriesColour(rank)} />}
          {kernel.display_name}
        </h1>
        <Tabs
          label="Kernel"
          tabs={offered.map(({ title, path }) => ({
            title,
            href: kernelLink(kernel, ...path),
            current: path[0] === route.path[2],
          }))}
        />
        <p class="where">
          {kernel.time && (
            <span>
              {atMost(kernel.time.total_probed, kernel.time.total)}, {percent(kernel.time.total / report.total)} of all
            </span>
          )}
          <span>{kernel.arch}</span>
          <span>
            {rank + 1} of {whole(report.kernels.length)}
          </span>
        </p>
        {arrow(-1, "Previous kernel", "M10 3.5 5.5 8l4.5 4.5")}
        {arrow(1, "Next kernel", "M6 3.5 10.5 8 6 12.5")}
      </header>
      {subject && <Body subject={subject} route={route} />}
    </div>
  );
}
