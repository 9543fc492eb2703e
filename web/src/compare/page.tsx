// Variants side by side: the verdicts, the times, and for the chosen pair the reasons.
import { useMemo } from "preact/hooks";
import { counted, dimensions, duration, inWords, times } from "../data/format";
import { largest } from "../data/numbers";
import { Frame } from "../ui/frame";
import { seriesColour, useKeys } from "../ui/hooks";
import { Command, Notes, Panel, Swatch } from "../ui/parts";
import { amend, amended, link, numberIn, useRoute } from "../ui/route";
import { type Column, Table } from "../ui/table";
import { CodeDiff, FindingChanges, Metrics } from "./detail";
import type { Compared, Comparison, Pair } from "./model";
import { Steps } from "./steps";
import { Interval, Times } from "./times";

function verdictOf({ verdict, time_ratio: ratio }: Pair): string {
  if (ratio === undefined) return verdict === "undecided" ? "not timed" : verdict;
  if (verdict === "faster") return `${times(1 / ratio)} faster`;
  return verdict === "slower" ? `${times(ratio)} slower` : verdict;
}

const shapeOf = ({ shape }: Compared) =>
  shape ? `grid ${dimensions(shape.grid)}, block ${dimensions(shape.block)}` : "";

const differs = (pair: Pair) =>
  pair.verdict !== "same" &&
  (pair.verdict !== "undecided" || pair.changes.length > 0 || pair.code?.identical === false);

/** The fastest variant of a bench, or else the first kernel with a verdict on its time. */
function leadingPair({ comparisons }: Comparison): Pair | undefined {
  const decided = comparisons.filter(({ verdict }) => verdict === "faster" || verdict === "slower");
  if (comparisons.every(({ scope }) => scope !== "total")) return decided[0];
  return decided.filter(({ scope }) => scope === "total").sort((a, b) => (a.time_ratio ?? 1) - (b.time_ratio ?? 1))[0];
}

function headlineOf(document: Comparison): string {
  const { comparisons, variants } = document;
  const totals = comparisons.filter(({ scope }) => scope === "total");
  const leader = leadingPair(document);
  if (leader?.scope === "total") return `${leader.new} is ${verdictOf(leader)} than ${leader.old}`;
  if (leader) return `${leader.display_name} is ${verdictOf(leader)} in ${leader.new}`;
  if (totals.length)
    return totals.every(({ verdict }) => verdict === "same")
      ? "The variants take the same time"
      : "No variant is clearly faster";
  const [before, after] = variants.map(({ step }) => step?.step_ns);
  if (before && after && variants.length === 2) return `A step takes ${duration(after)}, and took ${duration(before)}`;
  if (!comparisons.length) return counted(variants.length, "variant");
  const changed = new Set(comparisons.filter(differs).map(({ kernel }) => kernel)).size;
  return changed ? `${counted(changed, "kernel")} ${changed === 1 ? "differs" : "differ"}` : "No kernel differs";
}

function pairColumns({ comparisons, variants }: Comparison, chosen: Pair | undefined): Column<Pair>[] {
  const ratios = comparisons.flatMap(({ time_ratio: ratio }) => (ratio ? [ratio, 1 / ratio] : []));
  const limit = 1.15 * largest([1, ...ratios]);
  const ifVaried = (of: (pair: Pair) => string | undefined) => {
    const varies = new Set(comparisons.map(of).filter(Boolean)).size > 1;
    return (pair: Pair) => (varies ? (of(pair) ?? "") : undefined);
  };
  const many = variants.length > 2;
  const choosing = (pair: Pair) => ({
    href: amended({ pair: comparisons.indexOf(pair) }),
    "aria-current": pair === chosen,
  });
  const ifAny = (of: (pair: Pair) => number) => (pair: Pair) => (comparisons.some(of) ? of(pair) : undefined);
  return [
    {
      title: "Variant",
      class: "place",
      value: (pair) => (many ? pair.new : undefined),
      cell: (pair) => (
        <a {...choosing(pair)}>
          <Swatch colour={seriesColour(variants.findIndex(({ name }) => name === pair.new))} />
          {pair.new}
        </a>
      ),
    },
    {
      title: "Kernel",
      class: "name",
      value: (pair) => pair.display_name,
      cell: (pair) => (
        <div class="clip">{many ? pair.display_name : <a {...choosing(pair)}>{pair.display_name}</a>}</div>
      ),
    },
    { title: "Arch", value: ifVaried(({ arch }) => arch) },
    { title: "Shape", class: "place", minor: true, value: ifVaried(shapeOf) },
    { title: "Before", value: (pair) => pair.old_ns, format: duration },
    { title: "After", value: (pair) => pair.new_ns, format: duration },
    {
      title: "Ratio",
      minor: true,
      term: "interval",
      value: (pair) => pair.time_ratio,
      cell: (pair) => <Interval pair={pair} limit={limit} />,
    },
    {
      title: "Interval",
      minor: true,
      term: "interval",
      value: (pair) => pair.ci_low,
      cell: ({ ci_low: low = 0, ci_high: high = Infinity }) => (
        <span class="dim">{`${low.toFixed(3)} to ${high.toFixed(3)}`}</span>
      ),
    },
    { title: "Changes", minor: true, value: ifAny((pair) => pair.changes.length) },
    { title: "New findings", value: ifAny((pair) => pair.findings_added.length) },
    {
      title: "Verdict",
      class: "figure",
      value: (pair) => pair.time_ratio ?? verdictOf(pair),
      cell: (pair) => <span class={`outcome ${pair.verdict}`}>{inWords(verdictOf(pair))}</span>,
    },
  ];
}

function Problems({ document: { variants, gate } }: { document: Comparison }) {
  const failed = variants.filter(({ status }) => status === "failed");
  if (!failed.length && gate.passed) return null;
  return (
    <Panel title="What failed">
      <ul class="notes">
        {gate.failures.map(({ condition, message }, index) => (
          <li key={index}>
            <code>{condition}</code>: {message}
          </li>
        ))}
        {failed.map(({ name, reason }) => (
          <li key={name}>
            <b>{name}</b> did not run to its end.<pre>{reason}</pre>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function Reasons({ document, pair }: { document: Comparison; pair: Pair }) {
  const alike = document.tables.filter((table) => table.kernel === pair.kernel && table.arch === pair.arch);
  const table = alike.find((one) => shapeOf(one) === shapeOf(pair)) ?? alike[0];
  return (
    <>
      <header class="headline divided">
        <h2>
          {pair.display_name}: {pair.new} against {pair.old}
        </h2>
        <p class="where">
          <span class={`outcome ${pair.verdict}`}>{inWords(verdictOf(pair))}</span>
          {pair.arch && <span>{pair.arch}</span>}
          {pair.shape && <span>{shapeOf(pair)}</span>}
          {pair.scope === "total" && !table && <span>Choose one of its kernels above, for the reasons</span>}
        </p>
      </header>
      {table && <Metrics document={document} table={table} chosen={pair.new} />}
      <FindingChanges pair={pair} />
      {pair.code && <CodeDiff key={pair} pair={pair} code={pair.code} />}
    </>
  );
}

export function ComparisonPage({ document }: { document: Comparison }) {
  const { comparisons, variants, gate } = document;
  const { query } = useRoute();
  const leader = leadingPair(document);
  const detailed = Math.max(
    0,
    comparisons.findIndex((one) => (leader?.code ? one === leader : one.code)),
  );
  const position = numberIn(query, "pair") ?? detailed;
  const pair = comparisons[position];
  const step = (by: number) => () => {
    if (comparisons[position + by]) amend({ pair: position + by });
  };
  useKeys({ "[": step(-1), "]": step(1) });
  const columns = useMemo(() => pairColumns(document, pair), [document, pair, query]);
  const destinations = () =>
    comparisons.map((one, index) => ({
      title: one.display_name,
      detail: `${one.new}: ${verdictOf(one)}`,
      hidden: one.kernel,
      href: link([], { pair: index }),
    }));
  const devices = [...new Set(variants.flatMap(({ device }) => device ?? []))];
  const baseline = variants.find(({ status }) => status === "ok");
  return (
    <Frame
      subject={variants.map(({ name }) => name).join(", ")}
      view="comparison"
      tabs={[{ title: "Comparison", href: "#/", current: true }]}
      destinations={destinations}
    >
      <div class="sheet">
        <header class="headline">
          <h1>{headlineOf(document)}</h1>
          <p class="where">
            <span>{counted(variants.length, "variant")}</span>

            {devices.length > 0 && <span>{devices.join(", ")}</span>}
            {gate.conditions.length > 0 && (
              <strong class={gate.passed ? "" : "bad"}>
                {gate.passed ? "Passed" : "Failed"} --fail-on {gate.conditions.join(",")}
              </strong>
            )}
            {document.status === "partial" && <strong class="bad">Partial: see the notes</strong>}
          </p>
        </header>
        <Problems document={document} />
        {document.diagnostics.map(
          ({ code, message }) =>
            code.startsWith("suspect-") && (
              <p key={message} class="bad">
                <b>Suspect:</b> {message}.
              </p>
            ),
        )}
        <Steps variants={variants} />
        <Notes document={document} />
        {(comparisons.length > 1 || (pair?.old_ns ?? pair?.new_ns) !== undefined) && (
          <Panel
            title={`${variants.length > 2 ? "Each" : (comparisons[0]?.new ?? "")} against ${baseline?.name ?? ""}`}
          >
            <Table
              name="sort"
              columns={columns}
              rows={comparisons}
              pageSize={12}
              href={(one) => amended({ pair: comparisons.indexOf(one) })}
            />
          </Panel>
        )}
        <Times variants={variants} />
        {pair && <Reasons document={document} pair={pair} />}
        {comparisons.every((one) => (one.old_ns ?? one.new_ns) === undefined) && document.kind === "compare" && (
          <div class="missing">
            <p>
              <strong>Times were not measured</strong>. This runs two programs in turn, and says which is faster.
            </p>
            <Command line="warpsight bench ./old-program ./new-program" />
          </div>
        )}
        <footer>warpsight {document.version}</footer>
      </div>
    </Frame>
  );
}
