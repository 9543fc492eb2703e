// The overview's tables: source lines, callers, launches, NVTX ranges and hardware counters.
import { useMemo } from "preact/hooks";
import { figuresOf } from "../data/figures";
import {
  atMost,
  compact,
  dimensions,
  duration,
  finePercent,
  kibibytes,
  percent,
  placeName,
  times,
  whole,
} from "../data/format";
import { rankedLines } from "../data/measures";
import type { Detail, Report, Traffic } from "../data/model";
import { sum } from "../data/numbers";
import type { Subject } from "../data/subject";
import { Bar, Panel } from "../ui/parts";
import { link } from "../ui/route";
import { SourceText, useSource } from "../ui/syntax";
import { type Column, Table } from "../ui/table";

function Quote({ report, file, line }: { report: Report; file: number; line: number }) {
  const text = useSource(report, file)?.lines[line - 1]?.trim() ?? "";
  return (
    <code class="clip">
      <SourceText text={text} path={report.files[file]?.path} />
    </code>
  );
}

export function HotLines({ subject: { report, kernel, listing, measures } }: { subject: Subject }) {
  const measure = measures.find(({ key, lacks }) => !lacks && ["time", "issued", "size"].includes(key));
  const rows = useMemo(
    () =>
      (measure ? rankedLines(listing, measure) : []).map((row) => ({
        ...row,
        ...figuresOf(listing, row.instructions),
      })),
    [listing, measure],
  );
  if (!measure || !rows.length) return null;
  type Row = (typeof rows)[number];
  const total = sum(listing.offsets.map((_, index) => measure.of(index)));
  const pathOf = (row: Row) => report.files[row.file]?.path ?? "";
  const href = (row: Row) => link(["kernel", kernel.id, "code"], { file: pathOf(row), line: row.line });
  const trafficColumn = (title: string, term: string, of: (row: Row) => Traffic | undefined): Column<Row> => ({
    title,
    term,
    value: (row) => (rows.some(of) ? (of(row)?.[0] ?? 0) : undefined),
    cell: (row) => {
      const [actual, ideal] = of(row) ?? [0, 0];
      if (!actual) return "";
      return (
        <>
          {actual >= 1.2 * ideal && <span class="chip hot">{times(actual / ideal)}</span>} {compact(actual)}
        </>
      );
    },
  });
  const columns: Column<Row>[] = [
    {
      title: "Line",
      class: "place",
      value: (row) => placeName(pathOf(row), row.line),
      cell: (row) => <a href={href(row)}>{placeName(pathOf(row), row.line)}</a>,
    },
    {
      title: "Source",
      class: "name",
      value: (row) => (report.files[row.file]?.has_text ? row.line : undefined),
      cell: (row) => <Quote report={report} file={row.file} line={row.line} />,
    },
    {
      title: measure.key === "time" ? "Time" : "Share",
      term: measure.term,
      value: (row) => row.value,
      cell: (row) => (
        <span class="share">
          <Bar share={row.value / total} colour="heat" />
          {finePercent(row.value / total)}
        </span>
      ),
    },
    { title: "Instructions", term: "size", minor: true, value: (row) => row.instructions.length },
    { title: "Issued", term: "issued", minor: true, value: (row) => row.issued, format: compact },
    { title: "Lanes busy", term: "busy", value: (row) => row.busy, format: percent },
    trafficColumn("Sectors", "sectors", (row) => row.sectors),
    trafficColumn("Wavefronts", "wavefront", (row) => row.wavefronts),
  ];
  return (
    <Panel title={measure.key === "size" ? "Largest lines" : "Hottest lines"}>
      <Table name="lines" columns={columns} rows={rows} href={href} pageSize={6} />
    </Panel>
  );
}

type Launched = Detail["launch_classes"][number];

function timeColumn(title: string, figure: "min" | "median" | "max" | "total"): Column<Launched> {
  return {
    title,
    term: figure,
    minor: figure === "min" || figure === "max",
    value: ({ time }) => time?.[figure],
    cell: ({ time }) => time && atMost(time.probed, time[figure]),
  };
}

const launchColumns: Column<Launched>[] = [
  { title: "Grid", value: ({ grid }) => dimensions(grid) },
  { title: "Block", value: ({ block }) => dimensions(block) },
  { title: "Dynamic shared", minor: true, value: (config) => config.dynamic_shared, format: kibibytes },
  { title: "Occupancy", term: "occupancy", minor: true, value: ({ occupancy }) => occupancy, format: percent },
  { title: "Launches", value: ({ count }) => count },
  timeColumn("Fastest", "min"),
  timeColumn("Median", "median"),
  timeColumn("Slowest", "max"),
  timeColumn("Total", "total"),
  { title: "Issued in each", term: "issued", value: ({ issued }) => issued, format: compact },
  { title: "Bound by", value: ({ bound }) => bound },
];

export function Callers({ subject: { listing } }: { subject: Subject }) {
  const { callers } = listing.detail;
  if (!callers.length) return null;
  type Caller = (typeof callers)[number];
  const linking = (title: string, by: string, key: "name" | "place"): Column<Caller> => ({
    title,
    class: "place",
    value: (caller) => caller[key] || undefined,
    cell: (caller) => <a href={link(["group"], { by, name: caller[key] })}>{caller[key]}</a>,
  });
  return (
    <Panel title="Who launches it">
      <Table
        name="callers"
        rows={callers}
        pageSize={6}
        columns={[
          linking("Op", "op", "name"),
          linking("Line", "caller", "place"),
          {
            title: "Source",
            class: "name",
            value: ({ source }) => source || undefined,
            cell: ({ source }) => <code class="clip">{source}</code>,
          },
          { title: "Launches", value: ({ count }) => count },
          { title: "Time", value: ({ total }) => total, format: duration },
        ]}
      />
    </Panel>
  );
}

export function Launches({ subject: { listing } }: { subject: Subject }) {
  const { configs, launch_classes: classes, ranges } = listing.detail;
  return (
    <>
      {classes.length > 1 && (
        <Panel title="Kinds of launch" aside="the verdict and the findings are those of the first" wide>
          <Table name="classes" rows={classes} pageSize={8} columns={launchColumns} />
        </Panel>
      )}
      {configs.some(({ count }) => count > 0) && (
        <Panel title="Launches by shape" wide>
          <Table name="shapes" rows={configs} pageSize={8} columns={launchColumns} />
        </Panel>
      )}
      {ranges.length > 0 && (
        <Panel title="NVTX ranges" term="nvtx" wide>
          <Table
            name="ranges"
            rows={ranges}
            pageSize={8}
            columns={[
              { title: "Range", class: "name", value: ({ names }) => names.join(" › ") },
              { title: "Launches", value: ({ count }) => count },
              { title: "Total", term: "total", value: ({ total }) => total, format: duration },
            ]}
          />
        </Panel>
      )}
    </>
  );
}

export function Counters({ subject: { listing } }: { subject: Subject }) {
  const rows = useMemo(() => Object.entries(listing.detail.counters), [listing]);
  if (!rows.length) return null;
  const format = (value: number) => (Number.isInteger(value) ? whole(value) : value.toFixed(2));
  return (
    <Panel title="Hardware counters" aside="for one launch, by Nsight Compute's names" wide>
      <Table
        name="counters"
        rows={rows}
        pageSize={6}
        columns={[
          { title: "Metric", class: "name", value: ([name]) => name, cell: ([name]) => <code>{name}</code> },
          { title: "Value", value: ([, value]) => value, format },
        ]}
      />
    </Panel>
  );
}
