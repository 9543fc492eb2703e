// The page's entry: unpacks the index, and shows it as a profile or as a comparison.
import { render } from "preact";
import type { Comparison } from "./compare/model";
import { ComparisonPage } from "./compare/page";
import { unpack } from "./data/chunks";
import type { Report } from "./data/model";
import { followSystemTheme } from "./ui/hooks";
import { Blank } from "./ui/parts";
import { followLinks } from "./ui/route";
import { ReportPage } from "./views/report";
import "./style/base.css";
import "./style/parts.css";
import "./style/views.css";
import "./style/code.css";
import "./style/narrow.css";

async function page() {
  try {
    // A canvas does not draw again when its font arrives.
    const [index] = await Promise.all([unpack<Report | Comparison>("index"), document.fonts.load("11px Inter")]);
    return "variants" in index ? <ComparisonPage document={index} /> : <ReportPage report={index} />;
  } catch {
    return <Blank>This report is damaged, or this browser is from before 2023 and cannot unpack it.</Blank>;
  }
}

followSystemTheme();
followLinks();
void page().then((content) => {
  const root = document.getElementById("page") ?? document.body;
  root.replaceChildren();
  render(content, root);
});
