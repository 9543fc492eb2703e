// Lists and tables that come worded, as the text report has them.
import { sentence } from "../data/format";
import type { Passage } from "../data/model";
import { Table } from "./table";

export function Passages({ name, passages }: { name: string; passages: Passage[] }) {
  return (
    <>
      {passages.map((passage, index) =>
        "lines" in passage ? (
          passage.lines.map((line) => <p key={line}>{sentence(line)}</p>)
        ) : (
          <Table
            key={index}
            name={`${name}${index}`}
            rows={passage.rows}
            columns={passage.titles.map((title, at) => ({
              title: title.replace(/^>?(.)/, (_, first: string) => first.toUpperCase()),
              class: title.startsWith(">") ? "figure" : "",
              value: (row: string[]) => (passage.rows.some((one) => one[at]) ? row[at] : undefined),
              fixed: true,
            }))}
          />
        ),
      )}
    </>
  );
}
