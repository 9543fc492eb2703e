// Source, PTX and SASS side by side and linked, with the tools above them and the selection's details below.
import { useMemo, useRef } from "preact/hooks";
import { whole } from "../data/format";
import { glossary } from "../data/glossary";
import { type Measure, over, rankedLines } from "../data/measures";
import { clamp, upTo } from "../data/numbers";
import type { Subject } from "../data/subject";
import { useKeys } from "../ui/hooks";
import { Missing } from "../ui/parts";
import { amend, numberIn } from "../ui/route";
import { useSource } from "../ui/syntax";
import { Inspector } from "./inspector";
import { PtxPane, SassPane, SourcePane } from "./panes";
import { hottestFirst, type PaneName, selecting, type Selection, selectionOf } from "./selection";

const paneTitles: [PaneName, string][] = [
  ["source", "Source"],
  ["ptx", "PTX"],
  ["sass", "SASS"],
];
const threePanesWidth = 1300;
const noLines: string[] = [];

function MeasureMenu({ measures, chosen }: { measures: Measure[]; chosen: Measure }) {
  return (
    <label>
      Heat
      <select
        value={chosen.key}
        onChange={({ currentTarget }) => {
          amend({ measure: currentTarget.value });
        }}
      >
        {[...new Set(measures.map(({ group }) => group))].map((group) => (
          <optgroup key={group} label={group}>
            {measures
              .filter((measure) => measure.group === group)
              .map(({ key, label, lacks }) => (
                <option key={key} value={key}>
                  {label}
                  {lacks && " (not measured)"}
                </option>
              ))}
          </optgroup>
        ))}
      </select>
    </label>
  );
}

interface Searched {
  lines: string[];
  /** The changes to the URL that select a row. */
  at: (row: number) => Record<string, string | number | undefined>;
}

/** The text and the match are in the URL too. */
function Find({ texts, query }: { texts: Searched[]; query: URLSearchParams }) {
  const field = useRef<HTMLInputElement>(null);
  const wanted = query.get("find") ?? "";
  useKeys({ f: () => field.current?.select() });
  const matchesOf = (text: string) =>
    texts.flatMap(({ lines, at }) =>
      text
        ? lines.flatMap((line, row) => (line.toLowerCase().includes(text.toLowerCase()) ? [() => at(row)] : []))
        : [],
    );
  const [first, second, third] = texts.map(({ lines }) => lines);
  const matches = useMemo(() => matchesOf(wanted), [wanted, first, second, third]);
  const position = clamp(numberIn(query, "match") ?? 0, 0, matches.length - 1);
  const onKeyDown = ({ key, shiftKey }: KeyboardEvent) => {
    if (key === "Escape") field.current?.closest("main")?.focus();
    if (key !== "Enter" || !matches.length) return;
    const next = (position + (shiftKey ? matches.length - 1 : 1)) % matches.length;
    amend({ ...matches[next]?.(), match: next || undefined });
  };
  return (
    <label>
      {wanted && (
        <span role="status">{matches.length ? `${whole(position + 1)} of ${whole(matches.length)}` : "None"}</span>
      )}
      <input
        ref={field}
        aria-label="Find in the code"
        placeholder="Find in the code"
        value={wanted}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget: { value } }) =>
          amend({ ...matchesOf(value)[0]?.(), find: value || undefined, match: undefined })
        }
      />
    </label>
  );
}

/** They act in the pane where the selection was made or, if that is hidden, in the first that is shown. */
function useCodeKeys(subject: Subject, selection: Selection, measure: Measure, shown: PaneName[], sourceLines: number) {
  const { listing, measures } = subject;
  const { lead = 0, file, line = 0, ptxLine = 0 } = selection;
  const pane = shown.includes(selection.pane) ? selection.pane : shown[0];
  const step = (by: number) => () => {
    if (pane === "sass") amend(selecting.instruction(subject, clamp(lead + by, 0, listing.size - 1)));
    else if (pane === "ptx") amend(selecting.ptxLine(clamp(ptxLine + by, 1, listing.ptxLines.length)));
    else amend(selecting.line(subject, file ?? 0, clamp(line + by, 1, sourceLines || Infinity)));
  };
  const hotter = (by: number) => () => {
    const next = <T,>(ranked: T[], isHere: (one: T) => boolean) => {
      const at = ranked.findIndex(isHere);
      return ranked[at < 0 ? 0 : (at + by + ranked.length) % ranked.length];
    };
    if (pane === "source") {
      const lines = rankedLines(listing, measure).filter(({ value }) => value > 0);
      const found = next(lines, (one) => one.file === file && one.line === line);
      if (found) amend(selecting.line(subject, found.file, found.line));
    } else if (pane === "ptx") {
      const lines = [...listing.byPtxLine]
        .map(([number, instructions]) => ({ number, value: over(measure, instructions) }))
        .filter(({ value }) => value > 0)
        .sort((a, b) => b.value - a.value);
      amend(selecting.ptxLine(next(lines, ({ number }) => number === ptxLine)?.number ?? ptxLine));
    } else {
      const ranked = hottestFirst(upTo(listing.size), measure).filter(measure.of);
      amend(selecting.instruction(subject, next(ranked, (index) => index === lead) ?? lead));
    }
  };
  const otherMeasure = (by: number) => () => {
    const measured = measures.filter(({ lacks }) => !lacks);
    const at = measured.indexOf(measure);
    amend({ measure: measured.at(at < 0 ? Math.min(by, 0) : (at + by) % measured.length)?.key });
  };
  const toCause = () => {
    const selected = new Set(selection.instructions);
    const blame = listing.blames.find(({ stalled }) => selected.has(stalled));
    if (blame) amend(selecting.instruction(subject, blame.cause));
  };
  const [down, up] = [step(1), step(-1)];
  useKeys({ j: down, k: up, ArrowDown: down, ArrowUp: up, h: hotter(1), H: hotter(-1), c: toCause });
  useKeys({ m: otherMeasure(1), M: otherMeasure(-1) });
  return hotter(1);
}

export function CodeView({ subject, query }: { subject: Subject; query: URLSearchParams }) {
  const { report, kernel, listing, measures } = subject;
  const measure = measures.find(({ key }) => key === query.get("measure")) ?? measures.find(({ lacks }) => !lacks);
  if (!measure) throw new Error("It has no measure.");
  const selection = useMemo(() => selectionOf(subject, query, measure), [subject, query.toString(), measure]);
  const lastFile = useRef([...listing.byLine.keys()][0]);
  const file = (lastFile.current = selection.file ?? lastFile.current);
  const source = useSource(report, file);

  const exists = { source: file !== undefined, ptx: listing.ptxLines.length > 0, sass: true };
  const wanted = (query.get("panes") ?? (innerWidth < threePanesWidth ? "source-sass" : "source-ptx-sass")).split("-");
  const offered = paneTitles.map(([name]) => name).filter((name) => exists[name] && wanted.includes(name));
  const shown: PaneName[] = offered.length ? offered : ["sass"];
  const toNextHottest = useCodeKeys(subject, selection, measure, shown, source?.lines.length ?? 0);
  const toggle = (name: PaneName) =>
    amend({ panes: (shown.includes(name) ? shown.filter((other) => other !== name) : [...shown, name]).join("-") });
  const texts: Record<PaneName, Searched> = {
    source: { lines: source?.lines ?? noLines, at: (row) => selecting.line(subject, file ?? 0, row + 1) },
    ptx: { lines: listing.ptxLines, at: (row) => selecting.ptxLine(row + 1) },
    sass: { lines: listing.text, at: (row) => selecting.instruction(subject, row) },
  };
  const common = { subject, measure, selection };
  return (
    <div class="code">
      <div class="toolbar">
        <MeasureMenu measures={measures} chosen={measure} />
        <button onClick={toNextHottest}>Next hottest</button>
        <span class="clip dim grow">
          <span class="hint">{glossary[measure.term]}</span>
        </span>
        <Find texts={shown.map((name) => texts[name])} query={query} />
        <div class="segments" role="group" aria-label="Panes" hidden={!kernel.cuda}>
          {paneTitles.map(([name, title]) => (
            <button
              key={name}
              aria-pressed={shown.includes(name)}
              aria-disabled={!exists[name]}
              data-tip={exists[name] ? undefined : `This kernel came without its ${title}. Build with nvcc -lineinfo.`}
              onClick={() => exists[name] && toggle(name)}
            >
              {title}
            </button>
          ))}
        </div>
      </div>
      {measure.lacks && <Missing lacks={listing.detail.missing} what={measure.lacks} />}
      <div class="panes">
        {shown.includes("source") && file !== undefined && <SourcePane {...common} file={file} source={source} />}
        {shown.includes("ptx") && <PtxPane {...common} />}
        {shown.includes("sass") && <SassPane {...common} />}
      </div>
      <Inspector subject={subject} selection={selection} />
    </div>
  );
}
