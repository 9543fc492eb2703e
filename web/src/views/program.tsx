// Where the wall time goes: the parts of a step, the kernels, and who asked for the GPU's time.
import { atMost, duration, inWords, percent } from "../data/format";
import type { Program, Report, TimeGroup } from "../data/model";
import { sum } from "../data/numbers";
import { kernelLink } from "../ui/finding";
import { seriesColour } from "../ui/hooks";
import { Bar, Panel } from "../ui/parts";
import { amend, link } from "../ui/route";
import { type Column, Table } from "../ui/table";

const groupsAtFirst = 8;
const kernelsInStrip = 6;
const groupTitles = { op: "Op", caller: "Line", range: "Range" };

interface Part {
  name: string;
  time: string;
  share: number;
  colour: string;
  href?: string;
}

function Strip({ label, parts }: { label: string; parts: Part[] }) {
  return (
    <div class="strip" role="group" aria-label={label}>
      {parts.map(({ name, time, share, colour, href }, rank) => (
        <a
          key={rank}
          href={href}
          tabIndex={-1}
          style={{ flexGrow: share, borderColor: `var(--${colour})` }}
          data-tip={`${name}\n${time}, ${percent(share)}`}
        >
          {share > 0.06 && (
            <span>
              <b>{percent(share)}</b> {name}
            </span>
          )}
        </a>
      ))}
    </div>
  );
}

export function StepStrip({ program }: { program: Program }) {
  const parts = program.parts.map(({ name, total, share, idle }) => ({
    name,
    time: duration(total),
    share,
    colour: idle ? "idle" : name === "kernels" ? "load" : "copy",
    href: "#/timeline",
  }));
  return <Strip label="A step" parts={parts} />;
}

export function KernelStrip({ report: { kernels, total } }: { report: Report }) {
  const named = kernels.slice(0, kernelsInStrip).flatMap((kernel, rank) =>
    kernel.time
      ? {
          name: kernel.display_name,
          time: atMost(kernel.time.total_probed, kernel.time.total),
          share: kernel.time.total / total,
          colour: seriesColour(rank),
          href: kernelLink(kernel),
        }
      : [],
  );
  const rest = total - sum(kernels.slice(0, kernelsInStrip).map(({ time }) => time?.total ?? 0));
  const others = { name: "all others", time: duration(rest), share: rest / total, colour: seriesColour(-1) };
  return <Strip label="The kernels' time" parts={rest > 0 ? [...named, others] : named} />;
}

export const groupLink = (by: string, name: string) => link(["group"], { by, name });
export const nameOf = (by: string, group: Pick<TimeGroup, "name" | "place">) =>
  by === "caller" ? group.place : group.name;

export const shareColumn = <Row,>(shareOf: (row: Row) => number): Column<Row> => ({
  title: "Share",
  value: shareOf,
  cell: (row) => (
    <span class="share">
      <Bar share={shareOf(row)} />
      {percent(shareOf(row))}
    </span>
  ),
});

export function TimeGroups({ report, query }: { report: Report; query: URLSearchParams }) {
  const { groups = [], kernels } = report;
  const chosen = groups.find(({ by }) => by === query.get("by")) ?? groups[0];
  if (!chosen) return null;
  const kernelOf = (group: TimeGroup) => kernels.find(({ id }) => id === group.kernel);
  const byLine = chosen.by === "caller";
  const other = byLine ? "name" : "place";
  const hasOther = chosen.rows.some((row) => row[other]);
  const href = (row: TimeGroup) => groupLink(chosen.by, nameOf(chosen.by, row));
  const columns: Column<TimeGroup>[] = [
    {
      title: groupTitles[chosen.by],
      class: "place",
      value: (row) => nameOf(chosen.by, row),
      cell: (row) => <a href={href(row)}>{nameOf(chosen.by, row) || "(none)"}</a>,
    },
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
        return kernel && <a href={kernelLink(kernel)}>{kernel.display_name}</a>;
      },
    },
    { title: "Launches", minor: true, value: ({ count }) => count },
    { title: "Time", value: ({ total }) => total, format: duration },
    shareColumn(({ share }) => share),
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
      <Table name="groups" columns={columns} rows={chosen.rows} href={href} pageSize={groupsAtFirst} />
    </Panel>
  );
}

/** One op, line or range, with its kernels. */
export function GroupPage({ report, query }: { report: Report; query: URLSearchParams }) {
  const { by = "op", rows = [] } = report.groups?.find((one) => one.by === query.get("by")) ?? {};
  const group = rows.find((row) => nameOf(by, row) === query.get("name"));
  if (!group) return <div class="blank">This report has no such {groupTitles[by].toLowerCase()}.</div>;
  const pieces = (group.kernels ?? [])
    .flatMap(([rank, time]) => (report.kernels[rank] ? { kernel: report.kernels[rank], time } : []))
    .sort((a, b) => b.time - a.time);
  const other =
    by === "caller" ? group.name && `mostly for ${group.name}` : group.place && `mostly from ${group.place}`;
  return (
    <div class="sheet">
      <header class="headline">
        <h1>{nameOf(by, group) || "(none)"}</h1>
        <p class="where">
          <span>
            {duration(group.total)}, {percent(group.share)} of the GPU's time
          </span>
          {other && <span>{other}</span>}
          <span>
            <a href={link([], { by })}>All by {groupTitles[by].toLowerCase()}</a>
          </span>
        </p>
      </header>
      <Panel title="Its kernels">
        {!pieces.length && <p class="dim">It has only copies, or kernels that this page leaves out.</p>}
        <Table
          name="sort"
          rows={pieces}
          href={({ kernel }) => kernelLink(kernel)}
          columns={[
            {
              title: "Kernel",
              class: "name",
              value: ({ kernel }) => kernel.display_name,
              cell: ({ kernel }) => <a href={kernelLink(kernel)}>{kernel.display_name}</a>,
            },
            { title: "Bound by", value: ({ kernel }) => kernel.bound && inWords(kernel.bound) },
            { title: "Time", value: ({ time }) => time, format: duration },
            shareColumn(({ time }: { time: number }) => time / group.total),
          ]}
        />
      </Panel>
    </div>
  );
}
