// Why two variants differ in one kernel: their figures in columns, the findings that came and went, and the code.
import { baseName, bytes, compact, counted, duration, percent, times, whole } from "../data/format";
import { reasonName } from "../data/measures";
import { sum } from "../data/numbers";
import { FindingCard } from "../ui/finding";
import { seriesColour } from "../ui/hooks";
import { Panel, Swatch, Unknown } from "../ui/parts";
import { amend, numberIn, useRoute } from "../ui/route";
import { SassText, SourceText } from "../ui/syntax";
import { Table } from "../ui/table";
import { Term } from "../ui/tooltip";
import type { Code, Comparison, Hunk, MetricRow, MetricTable, Pair } from "./model";

const hunksAtOnce = 20;

function labelOf({ label }: MetricRow): string {
  const reason = /^stall: (\w+)$/.exec(label)?.[1];
  return reason
    ? `Stalls: ${reasonName(reason).toLowerCase()}`
    : label.charAt(0).toUpperCase() + label.slice(1).replaceAll("_", " ");
}

function figure({ unit }: MetricRow, value: number): string {
  if (unit === "ns") return duration(value);
  if (unit === "fraction") return percent(value);
  if (value < 1e5 && Number.isInteger(value)) return whole(value) + (unit === "bytes" ? "\u00a0B" : "");
  return unit === "bytes" ? bytes(value) : compact(value);
}

function change({ unit }: MetricRow, old: number | undefined, value: number): string {
  if (old === undefined || old === value || (!old && unit !== "fraction")) return "";
  const sign = value > old ? "+" : "−";
  if (unit === "fraction") return `${sign}${Math.round(100 * Math.abs(value - old))}\u00a0pt`;
  return value >= 2 * old ? times(value / old) : sign + percent(Math.abs(value / old - 1)).replace("<1%", "0%");
}

export function Metrics({ document, table, chosen }: { document: Comparison; table: MetricTable; chosen: string }) {
  // A variant may be called anything, "constructor" too.
  const valueOf = ({ values }: MetricRow, name = "") => (Object.hasOwn(values, name) ? values[name] : undefined);
  const classOf = (name: string) => (name === chosen && table.variants.length > 2 ? "figure chosen" : "figure");
  return (
    <Panel title="Figures">
      <div class="table">
        <table class="metrics">
          <thead>
            <tr>
              <th />
              {table.variants.map((name) => (
                <th key={name} class={classOf(name)}>
                  <Swatch colour={seriesColour(document.variants.findIndex((variant) => variant.name === name))} />
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {table.rows.map((row) => (
              <tr key={row.metric} class={row.explains ? "explains" : ""}>
                <th scope="row">
                  {labelOf(row)}{" "}
                  {row.explains && (
                    <span class="chip hot">
                      <Term name="explains">explains it</Term>
                    </span>
                  )}
                </th>
                {table.variants.map((name) => {
                  const value = valueOf(row, name);
                  return (
                    <td key={name} class={classOf(name)}>
                      {value === undefined ? <Unknown /> : figure(row, value)}
                      <small>{value !== undefined && change(row, valueOf(row, table.variants[0]), value)}</small>
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Panel>
  );
}

export function FindingChanges({ pair }: { pair: Pair }) {
  const lists = [
    { title: `Findings new in ${pair.new}`, findings: pair.findings_added },
    {
      title: `Findings gone in ${pair.new}`,
      findings: pair.findings_removed.map((one) => ({ ...one, fix: undefined, estimated_speedup: undefined })),
    },
  ];
  return (
    <>
      {lists.map(
        ({ title, findings }) =>
          findings.length > 0 && (
            <Panel key={title} title={title}>
              <div class="cards">
                {findings.map((finding, index) => (
                  <FindingCard key={index} finding={finding} />
                ))}
              </div>
            </Panel>
          ),
      )}
    </>
  );
}

function linesOf({ file, old_line: old, new_line: now }: Pick<Hunk, "file" | "old_line" | "new_line">): string {
  if (!file) return "No line";
  return `${baseName(file)}:${now ?? old ?? "?"}${old && now && old !== now ? ` (was ${old})` : ""}`;
}

function HunkView({ hunk }: { hunk: Hunk }) {
  const side = (kind: "removed" | "added", sign: string) => (
    <div class={hunk[kind].length ? kind : ""}>
      {hunk[kind].map(({ text, count }, index) => (
        <div key={index}>
          <span class="sign">
            {sign}
            {count}
          </span>
          <span class="clip">
            <SassText text={text} />
          </span>
        </div>
      ))}
    </div>
  );
  return (
    <div class="hunk">
      <header>
        <span>{linesOf(hunk)}</span>
        <code class="clip grow">
          <SourceText text={hunk.source?.trim() ?? ""} path={hunk.file} />
        </code>
        {hunk.loop_depth > 0 && (
          <span class="chip">{hunk.loop_depth > 1 ? `in ${hunk.loop_depth} loops` : "in a loop"}</span>
        )}
      </header>
      {side("removed", "−")}
      {side("added", "+")}
    </div>
  );
}

export function CodeDiff({ pair, code }: { pair: Pair; code: Code }) {
  const limit = Math.max(hunksAtOnce, numberIn(useRoute().query, "hunks") ?? 0);
  const total = (kind: "removed" | "added") => sum(code.hunks.flatMap((hunk) => hunk[kind].map(({ count }) => count)));
  const summary = `${counted(total("removed"), "instruction")} removed, ${whole(total("added"))} added`;
  return (
    <>
      {!code.identical && code.loops.length > 0 && (
        <Panel title="Loops" aside="instructions in each">
          <Table
            name="loops"
            rows={code.loops}
            pageSize={8}
            columns={[
              { title: "Loop", class: "name", value: linesOf },
              { title: "Depth", value: ({ depth }) => depth },
              { title: "Before", value: (loop) => loop.old_instructions },
              { title: "After", value: (loop) => loop.new_instructions },
            ]}
          />
        </Panel>
      )}
      <Panel title="Code" aside={code.hunks.length > 0 && summary}>
        {!code.hunks.length ? (
          <p class="dim">
            {code.identical ? "The code is the same." : "The same instructions, in another order or other registers."}
          </p>
        ) : (
          <div class="diff">
            <div class="sides">
              <span class="clip">Only in {pair.old}</span>
              <span class="clip">Only in {pair.new}</span>
            </div>
            {code.hunks.slice(0, limit).map((hunk, index) => (
              <HunkView key={index} hunk={hunk} />
            ))}
          </div>
        )}
        {code.hunks.length > limit && (
          <button class="more" onClick={() => amend({ hunks: limit + 10 * hunksAtOnce })}>
            Show more of the other {counted(code.hunks.length - limit, "place")}
          </button>
        )}
      </Panel>
    </>
  );
}
