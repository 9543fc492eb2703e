// The first screen: where the time goes, why the top kernels are slow, and what the fixes are worth. Then the details.
import { useMemo } from "preact/hooks";
import { atMost, baseName, counted, inWords, kibibytes, percent, times, whole, sentence } from "../data/format";
import type { Kernel, Program, Report } from "../data/model";
import { largest, sum } from "../data/numbers";
import { FindingCard, gainOf, kernelLink, Mark } from "../ui/finding";
import { seriesColour } from "../ui/hooks";
import { Bar, Missing, Notes, Panel, Swatch } from "../ui/parts";
import { Passages } from "../ui/passages";
import { amend } from "../ui/route";
import { type Column, Table } from "../ui/table";
import { Term } from "../ui/tooltip";
import { isWarning, rankedFixes } from "./findings";
import { KernelStrip, StepStrip, TimeGroups } from "./program";

const bestFixes = 3;
const slowestKernels = 3;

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
  const warnings = run ? 0 : rankedFixes(report).filter(isWarning).length;
  const details = run
    ? [
        report.program ? `${count} of ${atMost(report.total_probed, total)}` : count,
        counted(sum(kernels.map((kernel) => kernel.count ?? 0)), "launch") + (report.kernels_omitted ? " shown" : ""),
        ...run.devices.map(({ name, arch }) => `${name} (${arch})`),
      ]
    : [[...new Set(kernels.map(({ arch }) => arch))].join(", "), "Read from the code; nothing was run"];
  return (
    <header class="headline">
      {report.program ? (
        <h1>{report.program.headline}</h1>
      ) : first?.time && total ? (
        <h1>
          <a href={kernelLink(first)}>{first.display_name}</a>
          <span>
            takes {first.time.total_probed && first.time.total < total && "at most "}
            {first.time.total === total ? "all" : percent(first.time.total / total)} of the{" "}
            {atMost(report.total_probed, total)} spent in kernels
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

function Slowest({ report }: { report: Report }) {
  const kernels = report.kernels.slice(0, slowestKernels).filter(({ time }) => time);
  if (!kernels.length) return null;
  return (
    <Panel title="What limits the top kernels">
      <div class="limits">
        {kernels.map((kernel, rank) => (
          <p key={kernel.id}>
            <a class="clip" href={kernelLink(kernel)}>
              <Swatch colour={seriesColour(rank)} />
              {kernel.display_name}
            </a>
            <span>{kernel.bound && <Bound bound={kernel.bound} />}</span>
            <span class="clip dim">
              {kernel.verdict ? sentence(kernel.verdict) : "It has no verdict; its page says why."}
            </span>
          </p>
        ))}
      </div>
    </Panel>
  );
}

function BestFixes({ report }: { report: Report }) {
  const fixes = useMemo(() => rankedFixes(report).filter(isWarning), [report]);
  const { program } = report;
  const ofProgram = (program?.findings ?? [])
    .filter(({ severity }) => severity === "warning")
    .map((finding) => <FindingCard key={finding} finding={finding} />);
  const ofKernels = fixes
    .slice(0, bestFixes)
    .map((fix) => <FindingCard key={fix.finding} {...fix} total={report.total} />);
  if (!ofProgram.length && (!report.rules.length || !report.kernels.some(({ listed }) => listed))) return null;
  return (
    <Panel
      title={report.run ? "What the fixes are worth" : "Look at these first"}
      aside={fixes.length > bestFixes && <a href="#/findings">All {counted(fixes.length, "warning")}</a>}
    >
      {!fixes.length && !ofProgram.length && <p class="dim">No kernel has a warning.</p>}
      <div class="cards">{program?.comes_first ? [...ofProgram, ...ofKernels] : [...ofKernels, ...ofProgram]}</div>
    </Panel>
  );
}

function StepInDetail({ program }: { program: Program }) {
  return (
    <Panel title="A step in detail" aside={<a href="#/timeline">Timeline</a>}>
      <Passages name="step" passages={program.tables} />
      <div class="cards">
        {program.findings.map(
          (finding, index) => finding.severity === "note" && <FindingCard key={index} finding={finding} />,
        )}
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
  const gain = (kernel: Kernel) => largest(warningsOf(kernel).map((finding) => gainOf(finding) ?? 0));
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
    { title: "Library", minor: true, value: ({ library }) => library },
    { title: "Arch", value: ifVaried(({ arch }) => arch) },
    { title: "From", value: ifVaried(({ origin }) => baseName(origin)) },
    {
      title: "Time",
      term: "total",
      value: ({ time }) => time?.total,
      cell: ({ time }) => (
        <Term name={time?.total_probed ? "probed" : undefined}>{time && atMost(time.total_probed, time.total)}</Term>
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
    { title: "Instructions", minor: true, term: "size", value: ifStatic(({ instructions }) => instructions) },
    { title: "Registers", minor: !!run, term: "registers", value: ({ registers }) => registers },
    { title: "Shared", term: "shared", value: ifStatic(({ shared }) => shared), format: kibibytes },
    { title: "Stack", term: "stack", value: ifStatic(({ stack }) => stack), format: kibibytes },
    {
      title: "Spills",
      term: "spills",
      value: ifStatic((kernel) => kernel.spill_stores ?? kernel.spill_room),
      format: kibibytes,
    },
    { title: "Occupancy", minor: true, term: "occupancy", value: ({ occupancy }) => occupancy, format: percent },
    { title: "Lanes busy", minor: true, term: "busy", value: (kernel) => kernel.lanes_busy, format: percent },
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
    <div class="sheet summary">
      <div>
        <Headline report={report} />
        {program && <StepStrip program={program} />}
        {report.total > 0 && <KernelStrip report={report} />}
      </div>
      <Slowest report={report} />
      <BestFixes report={report} />
      <TimeGroups report={report} query={query} />
      {program && <StepInDetail program={program} />}
      {report.autotuned.length > 0 && (
        <Panel title="An autotuner's variants">
          <Passages name="variants" passages={report.autotuned} />
        </Panel>
      )}
      <Panel
        title={program?.ranks_kernels ? "Kernels, by their time after start-up" : "Kernels"}
        aside={report.kernels.length > 1 && field}
      >
        <Table name="sort" columns={columns} rows={rows} href={(kernel) => kernelLink(kernel)} />
        {!rows.length && <p class="dim">{filter ? "No kernel has that in its name." : "There are none to show."}</p>}
      </Panel>
      {!report.run && (
        <Missing lacks={{ time: { command: report.command } }} what="time">
          A profile ranks the findings by what they cost, and says what each fix is worth.
        </Missing>
      )}
      <Notes document={report} more={omitted} />
      <footer>warpsight {report.version}</footer>
    </div>
  );
}
