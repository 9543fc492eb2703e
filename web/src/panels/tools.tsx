// The totals and columns that users' own tools added to a kernel.
import { placeName } from "../data/format";
import { byIndex } from "../data/listing";
import { figureText, rankedLines, sumOver, toolKey } from "../data/measures";
import type { Figure, ToolReport } from "../data/model";
import type { Subject } from "../data/subject";
import { Panel } from "../ui/parts";
import { link } from "../ui/route";
import { type Column, Table } from "../ui/table";

const ratio = ([value, outOf]: Figure) => (outOf === null ? value : value / (outOf || Infinity));

function ToolPanel({ subject: { report, kernel, listing, measures }, tool }: { subject: Subject; tool: ToolReport }) {
  const first = measures.find(({ key }) => key === toolKey(tool, tool.columns[0]?.name ?? ""));
  const columns = tool.columns.map(({ name, figures }) => ({ name, figures: byIndex(figures) }));
  const totals = [
    ...columns.map(({ name, figures }): [string, Figure] => [name, sumOver(figures, figures.keys()) ?? [0, null]]),
    ...tool.totals,
  ];
  const lines = (first ? rankedLines(listing, first) : []).filter(({ instructions }) =>
    columns.some(({ figures }) => sumOver(figures, instructions)),
  );
  type Row = (typeof lines)[number];
  const pathOf = (row: Row) => report.files[row.file]?.path ?? "";
  const href = (row: Row) => link(["kernel", kernel.id, "code"], { file: pathOf(row), line: row.line });
  const figureColumn = <T,>(title: string, of: (row: T) => Figure | undefined): Column<T> => ({
    title,
    value: (row) => ratio(of(row) ?? [0, null]),
    cell: (row) => figureText(of(row)),
  });
  if (!totals.length) return null;
  return (
    <Panel title={`Tool ${tool.name}`} wide>
      <Table
        name={`totals-${tool.name}`}
        rows={totals}
        pageSize={8}
        columns={[
          { title: "Name", class: "name", value: ([name]) => name },
          figureColumn("Total", ([, figure]: [string, Figure]) => figure),
        ]}
      />
      {lines.length > 0 && (
        <Table
          name={`lines-${tool.name}`}
          rows={lines}
          href={href}
          pageSize={8}
          columns={[
            {
              title: "Line",
              class: "name",
              value: (row) => placeName(pathOf(row), row.line),
              cell: (row) => <a href={href(row)}>{placeName(pathOf(row), row.line)}</a>,
            },
            ...columns.map(({ name, figures }) => figureColumn(name, (row: Row) => sumOver(figures, row.instructions))),
          ]}
        />
      )}
    </Panel>
  );
}

export const Tools = ({ subject }: { subject: Subject }) => (
  <>
    {subject.listing.detail.tools?.map((tool) => (
      <ToolPanel key={tool.name} subject={subject} tool={tool} />
    ))}
  </>
);
