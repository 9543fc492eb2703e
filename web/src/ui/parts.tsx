// The small pieces that every view is made of.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { sentence } from "../data/format";
import type { Document, Lacks } from "../data/model";
import { clamp } from "../data/numbers";
import { Term } from "./tooltip";

interface PanelProps {
  title: string;
  term?: string;
  aside?: ComponentChildren;
  wide?: boolean;
  children: ComponentChildren;
}

export function Panel({ title, term, aside, wide, children }: PanelProps) {
  return (
    <section class={wide ? "panel wide" : "panel"} aria-label={title}>
      <header>
        <h2>
          <Term name={term}>{title}</Term>
        </h2>
        {aside && <div class="aside">{aside}</div>}
      </header>
      {children}
    </section>
  );
}

export function Bar({ share, colour = "bar" }: { share: number; colour?: string }) {
  const style = { width: `${100 * clamp(share, 0, 1)}%`, background: `var(--${colour})` };
  return <span class="bar">{share > 0 && <span style={style} />}</span>;
}

export const Swatch = ({ colour }: { colour: string }) => (
  <span class="swatch" style={{ background: `var(--${colour})` }} />
);

export interface BarRow {
  label: string;
  term?: string;
  share: number;
  figure: string;
  colour?: string;
  href?: string;
}

export function Bars({ rows }: { rows: BarRow[] }) {
  return (
    <div class="bars">
      {rows.map(({ label, term, share, figure, colour, href }) => (
        <div key={label}>
          <span class="clip">
            <Term name={term}>{label}</Term>
          </span>
          <Bar share={share} colour={colour} />
          <span class="figure">{href ? <a href={href}>{figure}</a> : figure}</span>
        </div>
      ))}
    </div>
  );
}

export type Fact = [label: string, value: string | false | undefined, term?: string];

/** Those without a value are left out. */
export function Facts({ facts, layout = "across" }: { facts: Fact[]; layout?: "across" | "down" }) {
  return (
    <dl class={`facts ${layout}`}>
      {facts.map(
        ([label, value, term]) =>
          value && (
            <div key={label}>
              <dt>
                <Term name={term}>{label}</Term>
              </dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Command({ line }: { line: string }) {
  const [copied, setCopied] = useState(false);
  const copy = async () => {
    // A page that is served without HTTPS has no clipboard; the line can still be selected.
    if (isSecureContext) await navigator.clipboard.writeText(line).then(() => setCopied(true), Boolean);
  };
  return (
    <div class="command">
      <code>{line}</code>
      <button onClick={() => void copy()} onBlur={() => setCopied(false)}>
        {copied ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

const measurementNames: Partial<Record<string, string>> = {
  time: "Times were",
  counts: "Instruction counts were",
  memory: "Memory addresses were",
  stalls: "Stalls were",
  warps: "The starts and ends of warps were",
  counters: "Hardware counters were",
  timeline: "The times at which launches began were",
};

interface MissingProps {
  lacks: Lacks;
  /** As `--collect` names it, or "verdict" or "timeline". */
  what: string;
  children?: ComponentChildren;
}

/** Stands where a measurement would, with the reason and the command that would make it. */
export function Missing({ lacks, what, children }: MissingProps) {
  const { reason, command } = lacks[what] ?? {};
  const name = measurementNames[what];
  return (
    <div class="missing">
      <p>
        <strong>{name ? `${name} not measured` : "This is not known"}</strong>
        {reason ? `: ${reason}` : ""}. {children}
      </p>
      {command && <Command line={command} />}
    </div>
  );
}

export function Notes({ document, more = [] }: { document: Document; more?: string[] }) {
  const notes = [
    ...more,
    ...document.diagnostics.filter(({ code }) => !code.startsWith("suspect-")).map(({ message }) => message),
  ];
  if (!notes.length) return null;
  return (
    <Panel title="Notes">
      <ul class="notes">
        {notes.map((note) => (
          <li key={note}>{sentence(note)}</li>
        ))}
      </ul>
    </Panel>
  );
}

export const Blank = ({ children }: { children: ComponentChildren }) => <div class="blank">{children}</div>;

export const Unknown = () => (
  <span class="faint" data-tip="Not measured">
    –
  </span>
);
