// The overview's tables: source lines, launch shapes, NVTX ranges and hardware counters.
import { useMemo } from "preact/hooks";
import { figuresOf } from "../data/figures";
import {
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
import type { Report, Traffic } from "../data/model";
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
    { title: "Instructions", term: "size", value: (row) => row.instructions.length },
    { title: "Issued", term: "issued", value: (row) => row.issued, format: compact },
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

export function Launches({ subject: { listing } }: { subject: Subject }) {
  const { configs, ranges } = listing.detail;
  return (
    <>
      {configs.some(({ count }) => count > 0) && (
        <Panel title="Launches" wide>
          <Table
            name="shapes"
            rows={configs}
            pageSize={8}
            columns={[
              { title: "Grid", value: ({ grid }) => dimensions(grid) },
              { title: "Block", value: ({ block }) => dimensions(block) },
              { title: "Dynamic shared", value: (config) => config.dynamic_shared, format: kibibytes },
              { title: "Occupancy", term: "occupancy", value: ({ occupancy }) => occupancy, format: percent },
              { title: "Launches", value: ({ count }) => count },
              { title: "Fastest", value: ({ time }) => time?.min, format: duration },
              { title: "Median", term: "median", value: ({ time }) => time?.median, format: duration },
              { title: "Slowest", value: ({ time }) => time?.max, format: duration },
              { title: "Total", term: "total", value: ({ time }) => time?.total, format: duration },
            ]}
          />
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
