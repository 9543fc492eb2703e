// The chunks that src/formats/html writes. Times are in nanoseconds, and what was not measured is absent.
import type { PackedLines } from "./unpacking";

export interface Document {
  version: string;
  status: "complete" | "partial";
  diagnostics: { code: string; message: string }[];
}

export interface Time {
  total: number;
  median: number;
  min: number;
  max: number;
  /** The median, or else the total, is of probed code, and so an upper bound. */
  probed: boolean;
  total_probed: boolean;
}

export interface Finding {
  rule: string;
  severity: "warning" | "note";
  evidence?: "static" | "sampled" | "exact";
  message?: string;
  fix?: string;
  depends_on?: string;
  file?: string;
  line?: number;
  source?: string;
  instructions?: number[];
  estimated_speedup?: number;
  measured_speedup?: number;
  why_not_tried?: string;
  saved?: number;
}

export interface Roofline {
  precision: string;
  flops: number;
  peak_flops: number;
  bytes: number;
  peak_bytes: number;
  bytes_measured: boolean;
}

export interface Kernel {
  id: string;
  name: string;
  display_name: string;
  arch: string;
  origin: string;
  listed: boolean;
  cuda: boolean;
  registers?: number;
  shared: number;
  stack?: number;
  spill_stores?: number;
  spill_loads?: number;
  spill_room?: number;
  instructions?: number;
  count?: number;
  time?: Time;
  collected: Partial<Record<string, { status: "exact" | "sampled" | "skipped"; launches: number; reason: string }>>;
  occupancy?: number;
  lanes_busy?: number;
  /** Whose it is, if the user cannot edit it. */
  library?: string;
  bound?: string;
  verdict?: string;
  roofline?: Roofline;
  unexplained_speedup?: number;
  /** With its top fixes tried together. */
  measured_speedup?: number;
  findings: Finding[];
  warp_timelines?: number;
}

/** A title that starts with ">" is of figures. */
export type Passage = { lines: string[] } | { titles: string[]; rows: string[][] };

export interface Program {
  headline: string;
  comes_first: boolean;
  ranks_kernels: boolean;
  parts: { name: string; total: number; share: number; idle: boolean }[];
  tables: Passage[];
  findings: Finding[];
}

export interface TimeGroup {
  name: string;
  place: string;
  count: number;
  total: number;
  share: number;
  kernel?: string;
  kernels?: [rank: number, total: number][];
}

export interface Report extends Document {
  kind: "inspect" | "report";
  run?: { command: string[]; exit_status: number; devices: { name: string; arch: string; multiprocessors: number }[] };
  total: number;
  total_probed: boolean;
  /** That would profile the program. */
  command: string;
  kernels: Kernel[];
  /** One for each cause, the most valuable first, by the rank of a kernel and of a finding in it. */
  fixes: { kernel: number; finding: number; saved: number; others: number }[];
  autotuned: Passage[];
  kernels_omitted: number;
  rules: string[];
  files: { path: string; has_text: boolean }[];
  has_timeline: boolean;
  program?: Program;
  groups?: { by: "op" | "caller" | "range"; rows: TimeGroup[] }[];
}

export type Traffic = [actual: number, ideal: number];

export interface Access {
  sectors?: Traffic;
  wavefronts?: Traffic;
  local_sectors?: Traffic;
  lanes_per_address?: number;
}

/** What one request of a warp takes, in sectors or wavefronts. */
export interface Request {
  actual: number;
  ideal: number;
  shared: boolean;
  measured?: boolean;
  predicted?: number;
  address?: string;
  depends_on?: string;
  picture?: number;
}

/** Lanes and bytes are given as bits. */
export interface SectorPicture {
  /** -1 for an idle lane. */
  addresses: number[];
  bytes: number;
  sectors: [number: number, lanes: number, wantedBytes: number][];
  wanted: number;
}

export interface BankPicture {
  words: [bank: number, pass: number, before: number, lanes: number][];
  passes: number;
}

export interface Level {
  read: number;
  written: number;
  hedge: string;
}

export interface Flow {
  spaces: { name: string; requested?: number; served?: number; excess?: number }[];
  l2?: Level;
  dram?: Level;
  l1_hits?: number;
  l2_hits?: number;
}

/** By what is missing: why, and the command that would measure it. */
export type Lacks = Partial<Record<string, { reason?: string; command?: string }>>;

/** What only some instructions have. */
export interface Sparse<T> {
  index_steps: number[];
  values: T[];
}

export interface Curve {
  now: number;
  points: [demand: number, occupancy: number][];
}

export interface Occupancy {
  theoretical: number;
  limiter: string;
  blocks: number;
  warp_slots: number;
  block_assumed: boolean;
  threads: Curve;
  registers: Curve;
  shared: Curve;
}

export interface Config {
  grid: number[];
  block: number[];
  dynamic_shared: number;
  count: number;
  time?: Time;
  occupancy?: number;
}

/** With `outOf`, a share. */
export type Figure = [value: number, outOf: number | null];

export interface ToolReport {
  name: string;
  columns: { name: string; figures: Sparse<Figure> }[];
  totals: [name: string, Figure][];
}

/** A plain array has an entry for each instruction, and -1 there means none. Steps are from the entry before. */
export interface Detail {
  /** Below 2 where the use of lanes is not known. */
  simd_width: number;
  configs: Config[];
  ranges: { names: string[]; count: number; total: number }[];
  occupancy?: Occupancy;
  counters: Partial<Record<string, number>>;
  utilization: Record<string, number>;
  launch_classes: (Config & { bound?: string; issued?: number })[];
  callers: (Pick<TimeGroup, "name" | "place" | "count" | "total"> & { source: string })[];
  pipeline: Passage[];
  missing: Lacks;
  flow?: Flow;
  /** Of one launch. */
  flops?: number;
  tools?: ToolReport[];

  offset_steps: number[];
  code: PackedLines;
  class_names: string[];
  classes: number[];
  starts_block: number[];
  loop: number[];
  location_steps: number[];
  live_registers: number[];
  counts?: { warps: number[]; lanes: number[]; lanes_off: number[] };
  stalls: Record<string, number[]>;
  ptx?: { code: PackedLines; line_steps: number[] };

  loops: { header: number; parent: number; timing_dependent: boolean }[];
  jumps: [from: number, to: number][];
  routines: Partial<Record<number, string>>;
  functions: string[];
  /** The depth of the user's frame, and then a file, a line and a function for each frame, the innermost first. */
  locations: number[][];
  accesses: Sparse<Access>;
  requests: Sparse<Request>;
  pictures: (SectorPicture | BankPicture)[];
  branches: Sparse<{ taken?: number; divergent?: number }>;
  /** By reason, in threes: the step to the stalled instruction, the distance back to its cause, and the samples. */
  blames: Record<string, number[]>;
}

export interface SpanTrack {
  process: number;
  device: number;
  kind: "stream" | "ranges" | "host_ranges";
  number: number;
  start_steps: number[];
  lengths: number[];
  names: number[];
  kinds: number[];
  bytes: number[];
}

export interface Gaps {
  from: number;
  to: number;
  start_steps: number[];
  lengths: number[];
  own: number[];
  /** warpsight's own pauses were recorded. */
  has_own: boolean;
}

export interface Spans {
  gaps?: Gaps;
  names: string[];
  left_out: number;
  dropped: number;
  tracks: SpanTrack[];
  host: {
    names: [name: string, colour: string][];
    rows: ({ label: string } & Pick<SpanTrack, "start_steps" | "lengths" | "names">)[];
  };
}

export interface SmWarps {
  start_steps: number[];
  lengths: number[];
  slots: number[];
  blocks: number[];
  numbers: number[];
  /** In threes: a warp, a mark, and the time since the warp began. */
  passes: number[];
}

export interface Launch {
  grid: number[];
  block: number[];
  length: number;
  multiprocessors: number;
  warps_launched: number;
  warps_recorded: number;
  waves: number;
  tail: number;
  idle: number;
  imbalance: number;
  achieved_occupancy: number;
  median_block: number;
  slowest_block: number;
  last?: { sm: number; end: number; median_end: number; block: number; block_length: number };
  marks: string[];
  sms: { sm: number; blocks: number; count: number; busy: number; load: number[]; warps?: SmWarps }[];
}
