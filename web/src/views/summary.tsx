// The first screen: where the time goes, the three best fixes, and each kernel's verdict.
import { useMemo } from "preact/hooks";
import { baseName, counted, duration, inWords, kibibytes, percent, times, whole, sentence } from "../data/format";
import type { Kernel, Report } from "../data/model";
import { largest, sum } from "../data/numbers";
import { FindingCard, kernelLink, Mark } from "../ui/finding";
import { seriesColour } from "../ui/hooks";
import { Bar, Missing, Notes, Panel, Swatch } from "../ui/parts";
import { amend } from "../ui/route";
import { type Column, Table } from "../ui/table";
import { Term } from "../ui/tooltip";
import { rankedFixes } from "./findings";
import { ProgramPanel, TimeGroups } from "./program";

const bestFixes = 3;
const kernelsInStrip = 6;

const warningsOf = (kernel: Kernel) => kernel.findings.filter(({ severity }) => severity === "warning");

export const Bound = ({ bound }: { bound: string }) => (
  <span class="chip">
    <Term name={`bound:${bound}`}>{inWords(bound)}-bound</Term>
  </span>
);

function Headline({ report }: { report: Report }) {
  const { kernels, run, total } = report;
  const [first] = kernels;
  const count = counted(kernels.length + report.kernels_omitted, "kernel");
  const warnings = run ? 0 : rankedFixes(report).filter(({ finding }) => finding.severity === "warning").length;
  const details = run
    ? [
        count,
        counted(sum(kernels.map((kernel) => kernel.count ?? 0)), "launch") + (report.kernels_omitted ? " shown" : ""),
        ...run.devices.map(({ name, arch }) => `${name} (${arch})`),
      ]
    : [[...new Set(kernels.map(({ arch }) => arch))].join(", "), "Read from the code; nothing was run"];
  return (
    <header class="headline">
      {first?.time && total ? (
        <h1>
          <a href={kernelLink(first)}>{first.display_name}</a>
          <span>
            takes {first.time.total === total ? "all" : percent(first.time.total / total)} of the {duration(total)}{" "}
            spent in kernels
          </span>
        </h1>
      ) : (
        <h1>
          {count}
          {!run &&
            report.rules.length > 0 &&
            kernels.some(({ listed }) => listed) &&
            `, ${counted(warnings, "warning")}`}
        </h1>
      )}
      <p class="where">
        {details.filter(Boolean).map((detail) => (
          <span key={detail}>{detail}</span>
        ))}
        {report.status === "partial" && <strong class="bad">Partial: see the notes below</strong>}
        {!!run?.exit_status && <strong class="bad">The program exited with status {run.exit_status}</strong>}
      </p>
    </header>
  );
}

function TimeStrip({ report: { kernels, total } }: { report: Report }) {
  const named = kernels.slice(0, kernelsInStrip).filter(({ time }) => time);
  const rest = total - sum(named.map(({ time }) => time?.total ?? 0));
  const part = (name: string, time: number, rank: number, href?: string) => (
    <a
      key={rank}
      href={href}
      tabIndex={-1}
      style={{ flexGrow: time / total, borderColor: `var(--${seriesColour(rank)})` }}
      data-tip={`${name}\n${duration(time)}, ${percent(time / total)}`}
    >
      {time / total > 0.06 && (
        <span>
          <b>{percent(time / total)}</b> {name}
        </span>
      )}
    </a>
  );
  return (
    <div class="strip" role="group" aria-label="Where the time goes">
      {named.map((kernel, rank) => part(kernel.display_name, kernel.time?.total ?? 0, rank, kernelLink(kernel)))}
      {rest > 0 && part("all others", rest, -1)}
    </div>
  );
}

function BestFixes({ report }: { report: Report }) {
  const fixes = useMemo(() => rankedFixes(report).filter(({ finding }) => finding.severity === "warning"), [report]);
  if (!report.rules.length || !report.kernels.some(({ listed }) => listed)) return null;
  return (
    <Panel
      title={
        report.program?.findings.length ? "Best fixes in kernels" : report.run ? "Best fixes" : "Look at these first"
      }
      aside={fixes.length > bestFixes && <a href="#/findings">All {counted(fixes.length, "warning")}</a>}
    >
      {!fixes.length && <p class="dim">No kernel has a warning.</p>}
      <div class="cards">
        {fixes.slice(0, bestFixes).map((fix, rank) => (
          <FindingCard key={rank} {...fix} total={report.total} />
        ))}
      </div>
    </Panel>
  );
}

function kernelColumns({ kernels, total, run, rules }: Report): Column<Kernel>[] {
  const ifVaried = (of: (kernel: Kernel) => string) => {
    const varies = new Set(kernels.map(of)).size > 1;
    return (kernel: Kernel) => (varies ? of(kernel) : undefined);
  };
  const ifStatic = (of: (kernel: Kernel) => number | undefined) => (kernel: Kernel) => (run ? undefined : of(kernel));
  const gain = (kernel: Kernel) => largest(warningsOf(kernel).map((finding) => finding.estimated_speedup ?? 0));
  const colour = (kernel: Kernel) => seriesColour(kernels.indexOf(kernel));
  return [
    {
      title: "Kernel",
      class: "name",
      value: (kernel) => kernel.display_name,
      cell: (kernel) => (
        <>
          <div class="title">
            {" "}
            {kernel.time && <Swatch colour={colour(kernel)} />}
            <a class="clip" href={kernelLink(kernel)}>
              {kernel.display_name}
            </a>
            {kernel.bound && <Bound bound={kernel.bound} />}
          </div>
          {kernel.verdict && <div class="verdict">{sentence(kernel.verdict)}</div>}
        </>
      ),
    },
    { title: "Library", value: ({ library }) => library },
    { title: "Arch", value: ifVaried(({ arch }) => arch) },
    { title: "From", value: ifVaried(({ origin }) => baseName(origin)) },
    {
      title: "Time",
      term: "total",
      value: ({ time }) => time?.total,
      cell: ({ time }) => (
        <Term name={time?.probed ? "probed" : undefined}>
          {time?.probed && "<"}
          {duration(time?.total ?? 0)}
        </Term>
      ),
    },
    {
      title: "Share",
      value: ({ time }) => time?.total,
      cell: (kernel) => (
        <span class="share">
          <Bar share={(kernel.time?.total ?? 0) / total} colour={colour(kernel)} />
          {percent((kernel.time?.total ?? 0) / total)}
        </span>
      ),
    },
    { title: "Launches", value: ({ count }) => count },
    { title: "Instructions", term: "size", value: ifStatic(({ instructions }) => instructions) },
    { title: "Registers", term: "registers", value: ({ registers }) => registers },
    { title: "Shared", term: "shared", value: ifStatic(({ shared }) => shared), format: kibibytes },
    { title: "Stack", term: "stack", value: ifStatic(({ stack }) => stack), format: kibibytes },
    {
      title: "Spills",
      term: "spills",
      value: ifStatic((kernel) => kernel.spill_stores ?? kernel.spill_room),
      format: kibibytes,
    },
    { title: "Occupancy", term: "occupancy", value: ({ occupancy }) => occupancy, format: percent },
    { title: "Lanes busy", term: "busy", value: (kernel) => kernel.lanes_busy, format: percent },
    {
      title: "Warnings",
      value: (kernel) => (kernel.listed && rules.length ? warningsOf(kernel).length : undefined),
      cell: (kernel) =>
        warningsOf(kernel).length ? (
          <span data-tip={[...new Set(warningsOf(kernel).map(({ rule }) => inWords(rule)))].join("\n")}>
            <Mark severity="warning" />
            {whole(warningsOf(kernel).length)}
          </span>
        ) : (
          <span class="faint">0</span>
        ),
    },
    {
      title: "Best gain",
      term: "speedup",
      value: (kernel) => (kernel.bound ? gain(kernel) : undefined),
      cell: (kernel) => (gain(kernel) ? <b>{times(gain(kernel))}</b> : <span class="faint">none</span>),
    },
  ];
}

export function Summary({ report, query }: { report: Report; query: URLSearchParams }) {
  const { program } = report;
  const filter = query.get("filter") ?? "";
  const columns = useMemo(() => kernelColumns(report), [report]);
  const rows = useMemo(
    () =>
      report.kernels.filter((one) => `${one.display_name} ${one.name}`.toLowerCase().includes(filter.toLowerCase())),
    [report, filter],
  );
  const omitted = report.kernels_omitted ? [`--top left out ${counted(report.kernels_omitted, "kernel")}`] : [];
  const field = (
    <input
      type="search"
      aria-label="Filter kernels"
      placeholder="Filter"
      value={filter}
      onInput={({ currentTarget }) => amend({ filter: currentTarget.value || undefined })}
    />
  );
  return (
    <div class="sheet">
      <div>
        <Headline report={report} />
        {report.total > 0 && <TimeStrip report={report} />}
      </div>
      {program?.comes_first && <ProgramPanel program={program} />}
      <BestFixes report={report} />
      {program?.comes_first === false && <ProgramPanel program={program} />}
      <TimeGroups report={report} query={query} />
      <Panel
        title={program?.ranks_kernels ? "Kernels, by their time after start-up" : "Kernels"}
        aside={report.kernels.length > 1 && field}
      >
        <Table name="sort" columns={columns} rows={rows} href={(kernel) => kernelLink(kernel)} />
        {!rows.length && <p class="dim">{filter ? "No kernel has that in its name." : "There are none to show."}</p>}
      </Panel>
      {!report.run && (
        <Missing report={report} what="time">
          A profile ranks the findings by what they cost, and says what each fix is worth.
        </Missing>
      )}
      <Notes document={report} more={omitted} />
      <footer>warpsight {report.version}</footer>
    </div>
  );
}
