// The whole program on the first screen: what a step's time goes to, what to do, and who asked for the GPU's time.
import { duration, percent } from "../data/format";
import type { Program, Report, TimeGroup } from "../data/model";
import { FindingCard, kernelLink } from "../ui/finding";
import { Bar, Panel } from "../ui/parts";
import { amend } from "../ui/route";
import { type Column, Table } from "../ui/table";

const groupsAtFirst = 8;
const groupTitles = { op: "Op", caller: "Line", range: "Range" };

export function ProgramPanel({ program }: { program: Program }) {
  return (
    <Panel title="The program's steps" aside={<a href="#/timeline">Timeline</a>}>
      <p class="lead">{program.headline}</p>
      <div class="cards">
        {program.findings.map((finding, index) => (
          <FindingCard key={index} finding={finding} />
        ))}
      </div>
      {program.tables.map(({ titles, rows }, index) => (
        <Table
          key={index}
          name={`step${index}`}
          rows={rows}
          columns={titles.map((title, at) => ({
            title: title.replace(/^>?(.)/, (_, first: string) => first.toUpperCase()),
            class: title.startsWith(">") ? "figure" : "",
            value: (row: string[]) => (title.startsWith(">") ? rows.length - rows.indexOf(row) : row[at]),
            cell: (row: string[]) => row[at],
          }))}
        />
      ))}
    </Panel>
  );
}

export function TimeGroups({ report, query }: { report: Report; query: URLSearchParams }) {
  const { groups = [], kernels } = report;
  const chosen = groups.find(({ by }) => by === query.get("by")) ?? groups[0];
  if (!chosen) return null;
  const kernelOf = (group: TimeGroup) => kernels.find(({ id }) => id === group.kernel);
  const byLine = chosen.by === "caller";
  const [own, other] = byLine ? (["place", "name"] as const) : (["name", "place"] as const);
  const hasOther = chosen.rows.some((row) => row[other]);
  const columns: Column<TimeGroup>[] = [
    { title: groupTitles[chosen.by], class: "place", value: (row) => row[own] || "(none)" },
    {
      title: byLine ? "Mostly for" : "Mostly from",
      class: "place",
      value: (row) => (hasOther ? row[other] : undefined),
    },
    {
      title: "Mostly in",
      class: "place",
      value: (row) => kernelOf(row)?.display_name ?? (row.kernel ? "" : "copies"),
      cell: (row) => {
        const kernel = kernelOf(row);
        return (
          kernel && (
            <a class="clip" href={kernelLink(kernel)}>
              {kernel.display_name}
            </a>
          )
        );
      },
    },
    { title: "Launches", value: ({ count }) => count },
    { title: "Time", value: ({ total }) => total, format: duration },
    {
      title: "Share",
      value: ({ share }) => share,
      cell: ({ share }) => (
        <span class="share">
          <Bar share={share} />
          {percent(share)}
        </span>
      ),
    },
  ];
  const choices = (
    <div class="segments">
      {groups.map(({ by }) => (
        <button key={by} aria-pressed={by === chosen.by} onClick={() => amend({ by })}>
          {groupTitles[by]}
        </button>
      ))}
    </div>
  );
  return (
    <Panel title="Who asked for the GPU's time" aside={groups.length > 1 && choices}>
      <Table name="groups" columns={columns} rows={chosen.rows} pageSize={groupsAtFirst} />
    </Panel>
  );
}
