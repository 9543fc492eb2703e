// A profile or an inspection: chooses the view that the URL names.
import { atMost, baseName, inWords, placeName, shellLine } from "../data/format";
import type { Report } from "../data/model";
import { ProgramTimeline } from "../timeline/program";
import type { Destination } from "../ui/dialogs";
import { findingLink, kernelLink } from "../ui/finding";
import { Frame } from "../ui/frame";
import { Blank } from "../ui/parts";
import { type Route, useRoute } from "../ui/route";
import { AllFindings } from "./findings";
import { KernelPage } from "./kernel";
import { groupLink, GroupPage, nameOf } from "./program";
import { Summary } from "./summary";

function destinations({ kernels, groups = [] }: Report): Destination[] {
  return [
    ...kernels.map((kernel) => ({
      title: kernel.display_name,
      detail: kernel.time ? atMost(kernel.time.total_probed, kernel.time.total) : kernel.arch,
      hidden: `${kernel.name} ${kernel.id} ${kernel.origin}`,
      href: kernelLink(kernel),
    })),
    ...kernels.flatMap((kernel) =>
      kernel.findings.map((finding) => ({
        title: inWords(finding.rule),
        detail: `${kernel.display_name}${finding.file ? ` · ${placeName(finding.file, finding.line)}` : ""}`,
        hidden: `${finding.rule} ${finding.file ?? ""} ${finding.message ?? ""} ${finding.source ?? ""}`,
        href: findingLink(kernel, finding),
      })),
    ),
    ...groups.flatMap(({ by, rows }) =>
      rows
        .map((row) => nameOf(by, row))
        .filter(Boolean)
        .map((title) => ({ title, detail: by, href: groupLink(by, title) })),
    ),
  ];
}

function subjectOf({ run, kernels }: Report): string {
  if (run) return shellLine(run.command);
  return [...new Set(kernels.map(({ origin }) => baseName(origin)))].join(", ");
}

function View({ report, route }: { report: Report; route: Route }) {
  const [section, id] = route.path;
  if (section === undefined) return <Summary report={report} query={route.query} />;
  if (section === "findings") return <AllFindings report={report} />;
  if (section === "group") return <GroupPage report={report} query={route.query} />;
  if (section === "timeline") return <ProgramTimeline report={report} query={route.query} />;
  const kernel = report.kernels.find((one) => section === "kernel" && one.id === id);
  if (kernel) return <KernelPage report={report} kernel={kernel} route={route} />;
  return (
    <Blank>
      This report has no such view. <a href="#/">Go to the summary</a>.
    </Blank>
  );
}

export function ReportPage({ report }: { report: Report }) {
  const route = useRoute();
  const [section] = route.path;
  const tabs = [
    { title: "Summary", href: "#/", current: section === undefined },
    ...(report.kernels.some(({ findings }) => findings.length)
      ? [{ title: "Findings", href: "#/findings", current: section === "findings" }]
      : []),
    { title: "Timeline", href: "#/timeline", current: section === "timeline" },
  ];
  return (
    <Frame
      subject={subjectOf(report)}
      view={route.path.join("/")}
      tabs={tabs}
      destinations={() => destinations(report)}
    >
      <View report={report} route={route} />
    </Frame>
  );
}
