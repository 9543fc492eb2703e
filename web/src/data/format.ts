// Figures as people read them: three significant digits and a unit.

const thousands = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const whole = (value: number) => thousands.format(value);

const significant = (value: number) => value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);

function scaled(value: number, units: string[], step = 1000): string {
  let unit = 0;
  for (; value >= step - 0.5 && unit + 1 < units.length; ++unit) value /= step;
  return (unit === 0 && Number.isInteger(value) ? String(value) : significant(value)) + (units[unit] ?? "");
}

const spaced = (units: string[]) => units.map((unit) => `\u00a0${unit}`);
const prefixed = (unit: string) => spaced(["", "k", "M", "G", "T", "P"].map((prefix) => prefix + unit));
const timeUnits = spaced(["ns", "µs", "ms", "s"]);

export const duration = (ns: number) => scaled(ns, timeUnits);
/** A time of probed code is an upper bound. */
export const atMost = (probed: boolean, ns: number) => (probed ? "<" : "") + duration(ns);
export const compact = (value: number) => scaled(value, ["", "k", "M", "G", "T", "P"]);
export const inUnit = (value: number, unit: string) => scaled(value, prefixed(unit));
export const bytes = (value: number) => inUnit(value, "B");
export const kibibytes = (value: number) => tidy(scaled(value, spaced(["B", "KiB", "MiB"]), 1024));
export const times = (ratio: number) => `${ratio.toFixed(ratio >= 9.95 ? 0 : ratio >= 1.195 ? 1 : 2)}×`;
export const oneDecimal = (value: number) => tidy(value.toFixed(1));

/** Without zeros at the end of its decimals. */
export const tidy = (figure: string) => figure.replace(/(\.\d*?)0+(?!\d)/, "$1").replace(/\.(?!\d)/, "");

/** A point on an axis that ends at `end`, with as many digits as tell it from a point `step` away. */
export function instant(ns: number, step: number, end: number): string {
  const unit = Math.max(0, Math.min(3, Math.floor(Math.log10(end) / 3)));
  const digits = Math.max(0, Math.min(12, 3 * unit - Math.floor(Math.log10(step) + 1e-9)));
  return (ns / 1000 ** unit).toFixed(digits) + (timeUnits[unit] ?? "");
}

export function percent(share: number): string {
  if (share > 0 && share < 0.005) return "<1%";
  return `${Math.round(100 * share)}%`;
}

export const finePercent = (share: number) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

export const counted = (count: number, noun: string) =>
  `${whole(count)} ${noun}${count === 1 ? "" : /(ch|x|s)$/.test(noun) ? "es" : "s"}`;

export const hex = (offset: number) => offset.toString(16).padStart(4, "0");
export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);
export const placeName = (file: string, line: number | undefined) => `${baseName(file)}:${line ?? "?"}`;
export const dimensions = (sizes: number[]) =>
  sizes.slice(0, Math.max(1, sizes.findLastIndex((size) => size !== 1) + 1)).join("×");

/** "long_scoreboard" as "Long scoreboard". */
export function inWords(key: string): string {
  const words = key
    .replace(/[-_]/g, " ")
    .replace(/\b(fp\d+|bf16|tf32|l[12]|dram|mio|lg|imc|gmma|alu|fma|lsu|xu|sfu)\b/g, (name) => name.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const shellLine = (words: string[]) =>
  words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");

export const sentence = (text: string) =>
  // A first word that is not plain letters is a name from the code, and keeps its case.
  text.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase()) + (/[.?]$/.test(text) ? "" : ".");
