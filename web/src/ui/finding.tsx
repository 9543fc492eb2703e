// One finding: what is wrong, where, what to do, and what that is worth.
import { atMost, inWords, percent, placeName, sentence, times } from "../data/format";
import type { Finding, Kernel } from "../data/model";
import { link } from "./route";
import { SourceText } from "./syntax";
import { Term } from "./tooltip";

export const kernelLink = (kernel: Kernel, ...tab: string[]) => link(["kernel", kernel.id, ...tab]);

export const findingLink = (kernel: Kernel, finding: Finding) =>
  finding.file || finding.instructions?.length
    ? link(["kernel", kernel.id, "code"], { finding: kernel.findings.indexOf(finding) })
    : kernelLink(kernel);

export const gainOf = (finding: Finding) => finding.measured_speedup ?? finding.estimated_speedup;

const evidenceNames = { static: "From the code", sampled: "Sampled", exact: "Counted" };

export const Mark = ({ severity }: { severity: Finding["severity"] }) => (
  <span class={`mark ${severity}`} role="img" aria-label={severity} />
);

interface Props {
  finding: Finding;
  /** With it, the finding links to its line. */
  kernel?: Kernel;
  /** With it, the kernel is named, and the gain is also given as a share of this time. */
  total?: number;
  /** Other kernels that have it too, and the time that it saves in them all. */
  others?: number;
  saved?: number;
  /** The reader is already looking at the line. */
  inPlace?: boolean;
}

export function FindingCard(props: Props) {
  const { finding, kernel, total, others, inPlace } = props;
  const {
    rule,
    severity,
    evidence,
    message,
    fix,
    file,
    line,
    source,
    estimated_speedup: speedup,
    measured_speedup: tried,
  } = finding;
  const saved = props.saved ?? finding.saved ?? 0;
  const place = file ? placeName(file, line) : finding.instructions?.length ? "Show in the code" : undefined;
  return (
    <article class="finding">
      <header>
        <h3>
          <Mark severity={severity} />
          <Term name={`rule:${rule}`}>{inWords(rule)}</Term>
        </h3>
        {speedup !== undefined && (
          <span class="gain">
            <Term name={tried ? "tried" : "speedup"}>{times(tried ?? speedup)}</Term>{" "}
            <small>{tried ? "faster when tried" : "faster if fixed"}</small>
          </span>
        )}
      </header>
      <p class="where">
        {kernel && total !== undefined && (
          <a class="clip" href={kernelLink(kernel)}>
            {kernel.display_name}
            {!!others && ` and ${others} more`}
          </a>
        )}
        {place && !inPlace && (kernel ? <a href={findingLink(kernel, finding)}>{place}</a> : <span>{place}</span>)}
      </p>
      {kernel && source && !inPlace && (
        <a class="quote" href={findingLink(kernel, finding)} tabIndex={-1}>
          <SourceText text={source} path={file} />
        </a>
      )}
      {!kernel && source && !inPlace && (
        <p class="quote">
          <SourceText text={source} path={file} />
        </p>
      )}
      {message && <p class="dim">{sentence(message)}</p>}
      {finding.depends_on && <p class="dim">It depends on {finding.depends_on}.</p>}
      {tried && speedup && <p class="dim">The estimate was {times(speedup)}.</p>}
      {finding.why_not_tried && <p class="dim">It was not tried: {finding.why_not_tried}.</p>}
      {fix && <p class="fix">{sentence(fix)}</p>}
      <footer>
        {saved > 0 && (
          <span>
            Saves <b>{atMost(!!kernel?.time?.probed, saved)}</b>
            {total ? `, ${percent(saved / total)} of all kernel time` : ""}
          </span>
        )}
        {evidence && <Term name={`evidence:${evidence}`}>{evidenceNames[evidence]}</Term>}
      </footer>
    </article>
  );
}
