// A table that sorts by any column, and shows a long list a page at a time. Its order and its length are part of the URL.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { whole } from "../data/format";
import { glossary } from "../data/glossary";
import { Unknown } from "./parts";
import { amend, go, numberIn, useRoute } from "./route";

export interface Column<Row> {
  title: string;
  term?: string;
  /** What it sorts by. Undefined is shown as not measured, and a column with nothing else is left out. */
  value: (row: Row) => number | string | undefined;
  /** For a number. */
  format?: (value: number) => string;
  cell?: (row: Row) => ComponentChildren;
  class?: string;
  /** It is left out of a narrow page. */
  minor?: boolean;
  /** It does not sort. */
  fixed?: boolean;
}

interface Props<Row> {
  /** The key of its order in the URL. */
  name: string;
  columns: Column<Row>[];
  rows: Row[];
  href?: (row: Row) => string;
  pageSize?: number;
}

const moreRows = 200;

function sorted<Row>(rows: Row[], column: Column<Row>, sign: number): Row[] {
  return rows.toSorted((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    return sign * (typeof a === "number" ? a - Number(b) : a.localeCompare(String(b), "en", { numeric: true }));
  });
}

function contentOf<Row>(column: Column<Row>, row: Row): ComponentChildren {
  const value = column.value(row);
  if (value === undefined) return <Unknown />;
  return column.cell?.(row) ?? (typeof value === "number" ? (column.format ?? whole)(value) : value);
}

export function Table<Row>({ name, columns: offered, rows, href, pageSize = 40 }: Props<Row>) {
  const { query } = useRoute();
  const order = query.get(name) ?? "";
  const limit = Math.max(pageSize, numberIn(query, `${name}-rows`) ?? 0);
  const descending = order.startsWith("-");
  const columns = offered.filter((column) => rows.some((row) => column.value(row) !== undefined));
  const by = columns.find(({ title }) => title === order.replace(/^-/, ""));
  const ordered = useMemo(() => (by ? sorted(rows, by, descending ? -1 : 1) : rows), [rows, order]);
  const isText = (column: Column<Row>) => rows.some((row) => typeof column.value(row) === "string");
  const classes = columns.map(
    (column) => `${column.class ?? (isText(column) ? "" : "figure")} ${column.minor ? "minor" : ""}`,
  );
  const sortBy = (column: Column<Row>) =>
    amend({ [name]: ((column === by ? !descending : !isText(column)) ? "-" : "") + column.title });
  const open = (row: Row, { target }: MouseEvent) => {
    if (href && target instanceof Element && !target.closest("a") && getSelection()?.isCollapsed) go(href(row));
  };
  return (
    <div class="table">
      <table class={href && "linked"}>
        <thead>
          <tr>
            {columns.map((column, at) => (
              <th
                key={column.title}
                class={classes[at]}
                aria-sort={column === by ? (descending ? "descending" : "ascending") : undefined}
              >
                {column.fixed ? (
                  column.title
                ) : (
                  <button data-tip={glossary[column.term ?? ""]} onClick={() => sortBy(column)}>
                    {column.title}
                  </button>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ordered.slice(0, limit).map((row, position) => (
            <tr key={position} onClick={(event) => open(row, event)}>
              {columns.map((column, at) => (
                <td key={column.title} class={classes[at]}>
                  {contentOf(column, row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button class="more" onClick={() => amend({ [`${name}-rows`]: limit + moreRows })}>
          Show {whole(Math.min(moreRows, rows.length - limit))} more
          {rows.length - limit > moreRows && ` of ${whole(rows.length - limit)}`}
        </button>
      )}
    </div>
  );
}
