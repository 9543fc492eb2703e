// The JSON document of `compare` and `bench`, which the page takes as it is. docs/comparing.md describes it.
import type { Document, Finding } from "../data/model";

export interface Variant {
  name: string;
  command: string;
  status: "ok" | "failed";
  reason?: string;
  device?: string;
  time_ns?: number;
  samples_ns?: number[];
  step?: { step_ns: number; launches: number; parts_ns: Record<string, number>; ops_ns: Record<string, number> };
}

export interface Hunk {
  file?: string;
  old_line?: number;
  new_line?: number;
  loop_depth: number;
  source?: string;
  removed: { text: string; count: number }[];
  added: { text: string; count: number }[];
}

export interface Code {
  identical: boolean;
  loops: {
    depth: number;
    file?: string;
    old_line?: number;
    new_line?: number;
    old_instructions: number;
    new_instructions: number;
  }[];
  hunks: Hunk[];
}

export interface Compared {
  kernel: string;
  display_name: string;
  arch?: string;
  shape?: { grid: number[]; block: number[] };
}

export interface Pair extends Compared {
  scope: "total" | "kernel";
  old: string;
  new: string;
  verdict: "faster" | "slower" | "same" | "undecided" | "added" | "removed";
  old_ns?: number;
  new_ns?: number;
  time_ratio?: number;
  ci_low?: number;
  ci_high?: number;
  changes: { metric: string; old?: number; new?: number; explains: boolean }[];
  findings_added: Finding[];
  findings_removed: Finding[];
  code?: Code;
}

export interface MetricRow {
  metric: string;
  label: string;
  unit: string;
  explains: boolean;
  values: Partial<Record<string, number>>;
}

export interface MetricTable extends Compared {
  variants: string[];
  rows: MetricRow[];
}

export interface Comparison extends Document {
  kind: "compare" | "bench";
  tolerance: number;
  variants: Variant[];
  comparisons: Pair[];
  tables: MetricTable[];
  gate: { conditions: string[]; passed: boolean; failures: { condition: string; message: string }[] };
}
