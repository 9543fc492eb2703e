// The three panes: what each shows of the listing, and what a click in it selects.
import { useMemo } from "preact/hooks";
import { baseName, hex } from "../data/format";
import { type Measure, over } from "../data/measures";
import type { Finding } from "../data/model";
import { largest } from "../data/numbers";
import type { Subject } from "../data/subject";
import { amend } from "../ui/route";
import { PtxText, SassText, type Source, SourceText } from "../ui/syntax";
import { Term } from "../ui/tooltip";
import { Arcs, arrange } from "./arcs";
import { Pane } from "./pane";
import { selecting, type Selection } from "./selection";

// Browsers make no element taller than these would be, and a #line directive can name any number.
const mostLines = 800_000;
const mostArrows = 4;
const arrowsWidth = 30;

interface Props {
  subject: Subject;
  measure: Measure;
  selection: Selection;
}

const longest = (lines: string[]) => largest(lines.map((line) => line.length));

function marksOf(findings: Finding[], rowsOf: (finding: Finding) => number[]) {
  const marks = new Map<number, Finding["severity"]>();
  for (const finding of findings) {
    for (const row of rowsOf(finding)) if (marks.get(row) !== "warning") marks.set(row, finding.severity);
  }
  return marks;
}

function heatOfLines(count: number, byLine: Map<number, number[]> | undefined, measure: Measure) {
  const heat = new Float64Array(count);
  for (const [line, instructions] of byLine ?? []) heat[line - 1] = over(measure, instructions);
  return heat;
}

export function SourcePane(props: Props & { file: number; source: Source | undefined }) {
  const { subject, measure, selection, file, source } = props;
  const { report, kernel, listing } = subject;
  const { path = "", has_text: hasText } = report.files[file] ?? {};
  const byLine = listing.byLine.get(file);
  const count = Math.min(
    mostLines,
    Math.max(source?.lines.length ?? 0, largest(byLine?.keys() ?? []), source ? 0 : (selection.line ?? 0)),
  );
  const heat = useMemo(() => heatOfLines(count, byLine, measure), [count, byLine, measure]);
  const loops = useMemo(() => arrange(listing.loopLines(file), 4), [listing, file]);
  const columns = useMemo(() => longest(source?.lines ?? []), [source]);
  const frames = selection.pane === "source" ? [] : selection.instructions.flatMap((index) => listing.frames(index));
  const openFile = (other: number) => {
    const lines = [...(listing.byLine.get(other) ?? [])].sort((a, b) => over(measure, b[1]) - over(measure, a[1]));
    amend(selecting.line(subject, other, lines[0]?.[0] ?? 1));
  };
  const files = [...new Set([...listing.byLine.keys(), file])];
  const header = (
    <>
      <h2>Source</h2>
      {files.length > 1 ? (
        <select aria-label="File" value={file} onChange={({ currentTarget }) => openFile(Number(currentTarget.value))}>
          {files.map((other) => (
            <option key={other} value={other} title={report.files[other]?.path}>
              {baseName(report.files[other]?.path ?? "")}
            </option>
          ))}
        </select>
      ) : (
        <span class="clip" data-tip={path}>
          {baseName(path)}
        </span>
      )}
      {!hasText && <span class="clip">Its text could not be read when this was made</span>}
    </>
  );
  return (
    <Pane
      key={source ?? file}
      name="Source"
      header={header}
      heat={heat}
      format={measure.format}
      label={(row) => String(row + 1)}
      text={(row) => <SourceText text={source?.lines[row] ?? ""} path={path} inComment={source?.commented.has(row)} />}
      columns={columns}
      marks={marksOf(kernel.findings, (finding) => (finding.file === path ? [(finding.line ?? 0) - 1] : []))}
      cursor={selection.file === file && selection.line ? selection.line - 1 : undefined}
      active={selection.pane === "source"}
      linked={new Set(frames.filter((frame) => frame.file === file).map(({ line }) => line - 1))}
      onPick={(row) => amend(selecting.line(subject, file, row + 1))}
      gutter={{
        width: loops.width + 6,
        draw: (first, last) => <Arcs {...{ first, last }} arcs={loops.arcs} right={loops.width} kind={() => "loop"} />,
      }}
    />
  );
}

export function PtxPane({ subject: { listing }, measure, selection }: Props) {
  const { ptxLines: lines, byPtxLine } = listing;
  const heat = useMemo(() => heatOfLines(lines.length, byPtxLine, measure), [listing, measure]);
  const columns = useMemo(() => longest(lines) + 2, [lines]);
  return (
    <Pane
      name="PTX"
      header={
        <h2>
          <Term name="ptx">PTX</Term>
        </h2>
      }
      heat={heat}
      format={measure.format}
      label={(row) => String(row + 1)}
      text={(row) => <PtxText text={lines[row] ?? ""} />}
      columns={columns}
      cursor={selection.ptxLine ? selection.ptxLine - 1 : undefined}
      active={selection.pane === "ptx"}
      linked={new Set(selection.instructions.map((index) => (listing.ptxLineOf[index] ?? 0) - 1))}
      onPick={(row) => amend(selecting.ptxLine(row + 1))}
    />
  );
}

export function SassPane({ subject, measure, selection }: Props) {
  const { kernel, listing } = subject;
  const { text } = listing;
  const { routines, starts_block: startsBlock, counts, loop } = listing.detail;
  const heat = useMemo(() => Float64Array.from(text, (_, index) => measure.of(index)), [text, measure]);
  const branches = useMemo(() => arrange(listing.jumps, 6), [listing]);
  const columns = useMemo(() => longest(text), [text]);
  const marks = useMemo(() => marksOf(kernel.findings, (finding) => finding.instructions ?? []), [kernel]);
  const linked = new Set(selection.instructions);
  const waits = listing.blames.filter(({ stalled, cause }) => linked.has(stalled) || linked.has(cause));
  const arrows = (first: number, last: number) => {
    const inSight = waits.filter(({ stalled, cause }) => [stalled, cause].some((row) => row >= first && row <= last));
    const worst = inSight.slice(0, mostArrows).filter(({ samples }) => samples > (waits[0]?.samples ?? 0) / 20);
    return arrange(
      worst.map(({ stalled, cause }) => ({ from: stalled, to: cause })),
      3,
    ).arcs;
  };
  const width = branches.width + (listing.blames.length ? arrowsWidth : 6);
  const chosen = selection.pane === "sass" ? selection.lead : undefined;
  const routine = Object.keys(routines).findLast((start) => Number(start) <= (selection.lead ?? -1));
  const header = (
    <>
      <h2>{kernel.cuda ? <Term name="sass">SASS</Term> : "Instructions"}</h2>
      <span class="clip">{routine && `in ${routines[Number(routine)] ?? ""}`}</span>
      <span class="legend">
        <i class="loop" /> loop <i /> branch
        {listing.blames.length > 0 && (
          <>
            <i class="wait" /> waits for
          </>
        )}
      </span>
    </>
  );
  return (
    <Pane
      name="SASS"
      header={header}
      heat={heat}
      format={measure.format}
      label={(row) => hex(listing.offsets[row] ?? 0)}
      text={(row) => (
        <>
          <SassText text={text[row] ?? ""} />
          {routines[row] && <span class="comment"> // {routines[row]} starts here</span>}
        </>
      )}
      rowClass={(row) => `${row && startsBlock[row] ? "block" : ""} ${counts?.warps[row] === 0 ? "unrun" : ""}`}
      columns={columns}
      marks={marks}
      cursor={selection.lead}
      active={selection.pane === "sass"}
      linked={linked}
      onPick={(row) => amend(selecting.instruction(subject, row))}
      gutter={{
        width,
        draw: (first, last) => (
          <>
            <Arcs
              {...{ first, last }}
              arcs={branches.arcs}
              right={branches.width}
              kind={({ from, to }) =>
                (to < from && (loop[from] ?? -1) >= 0 ? "loop" : "branch") +
                (from === chosen || to === chosen ? " chosen" : "")
              }
            />
            <Arcs {...{ first, last }} arcs={arrows(first, last)} right={width - 4} kind={() => "wait"} />
          </>
        ),
      }}
    />
  );
}
