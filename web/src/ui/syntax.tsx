// Quiet syntax colouring for C++, Python, PTX and SASS. It only ever wraps pieces of text in spans.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useChunk } from "../data/chunks";
import type { Report } from "../data/model";

const longestShownLine = 1000;

const words = (list: string) => `\\b(?:${list.trim().split(/\s+/).join("|")})\\b`;
const literals = String.raw`(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b\d[\w.]*)`;
const cpp = new RegExp(
  String.raw`(?<comment>//.*|/\*.*?(?:\*/|$))|${literals}|(?<keyword>^\s*#\s*\w+|` +
    words(`__global__ __device__ __host__ __shared__ __constant__ __restrict__ __forceinline__ __noinline__
      __launch_bounds__ __syncthreads asm auto bool break case char class const constexpr continue default do double
      else enum extern false float for goto if inline int long namespace nullptr return short sizeof static static_cast
      reinterpret_cast struct switch template true typedef typename unsigned using void volatile while`) +
    ")",
  "g",
);
const python = new RegExp(
  `(?<comment>#.*)|${literals}|(?<keyword>` +
    words(
      "and as assert class def elif else False for from if import in is lambda None not or return True while with",
    ) +
    ")",
  "g",
);
const ptx =
  /(?<keyword>^\.\w+|^[$\w]+:|^@!?%\w+)|(?<memory>(?<=^\s*|^@\S+\s+)(?:ldu?|st|atom|red|cp|tex|ldmatrix)\b)|(?<opcode>(?<=^\s*|^@\S+\s+)[a-z]\w*)|(?<comment>\.[\w:.]+)/g;
const sass =
  /(?<keyword>^@\S+)|(?<memory>(?<=^|^@\S+ )(?:LD[GSL]?|ST[GSL]?|LDGSTS|LDSM|STSM|ATOM[GS]?|REDG?|TEX|TLD|UTMA\w+)\b)|(?<opcode>(?<=^|^@\S+ )\w+)|(?<comment>\.[\w.]+)/g;

function coloured(whole: string, grammar: RegExp): ComponentChildren[] {
  const text = whole.length > longestShownLine ? `${whole.slice(0, longestShownLine)}…` : whole;
  const pieces: ComponentChildren[] = [];
  let end = 0;
  for (const match of text.matchAll(grammar)) {
    const groups: Partial<Record<string, string>> = match.groups ?? {};
    pieces.push(
      text.slice(end, match.index),
      <span class={Object.keys(groups).find((name) => groups[name])}>{match[0]}</span>,
    );
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}

export function SourceText({ text, path, inComment }: { text: string; path?: string; inComment?: boolean }) {
  const close = text.indexOf("*/");
  const commentEnd = !inComment ? 0 : close < 0 ? text.length : close + 2;
  return (
    <>
      {commentEnd > 0 && <span class="comment">{text.slice(0, Math.min(commentEnd, longestShownLine))}</span>}
      {coloured(text.slice(commentEnd), path?.endsWith(".py") ? python : cpp)}
    </>
  );
}

export const SassText = ({ text }: { text: string }) => <>{coloured(text, sass)}</>;

export function PtxText({ text }: { text: string }) {
  const outdented = /^(?:[$\w]+:|[{})]|.*\.(?:entry|func)\b)/.test(text);
  return (
    <>
      {outdented ? "" : "  "}
      {coloured(text.replace(/\s+/g, " "), ptx)}
    </>
  );
}

export interface Source {
  lines: string[];
  /** The indices of the lines that begin inside a block comment. */
  commented: Set<number>;
}

const read = new Map<number, Source>();

function parse(text: string, isPython: boolean): Source {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const commented = new Set<number>();
  let open = false;
  for (const [index, line] of isPython ? [] : lines.entries()) {
    if (open) commented.add(index);
    for (const [token] of line.matchAll(/\/\*|\*\/|\/\/|"[^"]*"/g)) {
      if (!open && token === "//") break;
      open = open ? !token.includes("*/") : token === "/*";
    }
  }
  return { lines, commented };
}

/** Undefined until it is unpacked, and for a file whose text the report lacks. */
export function useSource(report: Report, number: number | undefined): Source | undefined {
  const file = report.files[number ?? -1];
  const text = useChunk<string>(file?.has_text ? `source-${number ?? 0}` : undefined);
  return useMemo(() => {
    if (text === undefined || number === undefined) return undefined;
    if (!read.has(number)) read.set(number, parse(text, !!file?.path.endsWith(".py")));
    return read.get(number);
  }, [text, number]);
}
