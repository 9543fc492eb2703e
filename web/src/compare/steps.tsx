// The steps of whole programs side by side, which need share no kernel.
import { duration } from "../data/format";
import { Panel } from "../ui/parts";
import { Table } from "../ui/table";
import type { Variant } from "./model";

export function Steps({ variants }: { variants: Variant[] }) {
  if (!variants.every(({ step }) => step)) return null;
  const times = variants.map(({ step }): Record<string, number | undefined> => ({
    "its time": step?.step_ns,
    ...step?.parts_ns,
    ...step?.ops_ns,
  }));
  const labels = [...new Set(times.flatMap(Object.keys))].filter((label) => times.some((one) => one[label]));
  const columns = variants.map(({ name }, at) => ({
    title: name,
    value: (label: string) => times[at]?.[label] ?? 0,
    format: duration,
  }));
  return (
    <Panel title="A step of the program">
      <Table
        name="step"
        rows={labels}
        pageSize={14}
        columns={[{ title: "In a step", value: (label) => label }, ...columns]}
      />
    </Panel>
  );
}
