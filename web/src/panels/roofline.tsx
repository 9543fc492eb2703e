// The roofline: arithmetic done against arithmetic for each byte of DRAM traffic, both on logarithmic axes.
import { useRef } from "preact/hooks";
import { compact, inUnit, inWords, percent, tidy } from "../data/format";
import type { Kernel, Roofline } from "../data/model";
import { clamp, upTo } from "../data/numbers";
import type { Subject } from "../data/subject";
import { kernelLink } from "../ui/finding";
import { useSize } from "../ui/hooks";
import { Missing, Panel } from "../ui/parts";
import { lackOf } from "./bars";

const height = 236;
const [left, right, top, bottom] = [42, 8, 20, 36];
const mostOthers = 30;

const intensityOf = ({ flops, bytes }: Roofline) => flops / bytes;

function Chart({ roofline, others }: { roofline: Roofline; others: Kernel[] }) {
  const box = useRef<HTMLDivElement>(null);
  const width = useSize(box).width || 400;
  const { flops, peak_flops: peak, peak_bytes: bandwidth } = roofline;
  const ridge = peak / bandwidth;
  // With no DRAM traffic at all, the point is put well under the flat part.
  const intensity = roofline.bytes ? intensityOf(roofline) : 30 * ridge;
  const { floor, ceil, log10, min, max } = Math;
  const [x0, x1] = [floor(log10(min(intensity / 1.5, ridge / 30))), ceil(log10(max(intensity * 1.5, ridge * 10)))];
  const [y0, y1] = [floor(log10(min(flops / 1.5, bandwidth * 10 ** x0))), log10(peak) + 0.15];
  const x = (value: number) => left + ((clamp(log10(value), x0, x1) - x0) / (x1 - x0)) * (width - left - right);
  const y = (value: number) => top + ((y1 - clamp(log10(value), y0, y1)) / (y1 - y0)) * (height - top - bottom);
  const decades = (from: number, to: number) => upTo(floor(to) - from + 1).map((step) => 10 ** (from + step));
  const roof = `M${left} ${y(bandwidth * 10 ** x0)}L${x(ridge)} ${y(peak)}H${width - right}`;
  const slope = (Math.atan2(y(peak) - y(bandwidth * 10 ** x0), x(ridge) - left) * 180) / Math.PI;
  const isInside = (one: Roofline) =>
    one.flops >= 10 ** y0 && intensityOf(one) >= 10 ** x0 && intensityOf(one) <= 10 ** x1;
  const attainable = min(peak, bandwidth * intensity);
  const describe = (one: Roofline) =>
    `${inUnit(one.flops, "FLOP/s")}, ${one.bytes ? `${inUnit(one.bytes, "B/s")} of DRAM` : "no DRAM traffic"}`;
  return (
    <div ref={box}>
      <svg class="chart" width={width} height={height} role="img" aria-label={describe(roofline)}>
        <path class="under" d={`${roof}V${height - bottom}H${left}Z`} />
        {decades(y0, y1).map((value) => (
          <g key={value}>
            <path class="grid" d={`M${left} ${y(value)}H${width - right}`} />
            <text x={left - 7} y={y(value) + 4} text-anchor="end">
              {tidy(compact(value))}
            </text>
          </g>
        ))}
        {decades(x0, x1).map((value, at) => (
          <text key={value} x={x(value)} y={height - bottom + 15} text-anchor={at === x1 - x0 ? "end" : "middle"}>
            {value < 1 ? value.toFixed(-x0 - at) : tidy(compact(value))}
          </text>
        ))}
        <text x={0} y={10}>
          FLOP/s
        </text>
        <text x={(left + width) / 2} y={height - 3} text-anchor="middle">
          FLOP for each byte of DRAM traffic
        </text>
        <path class="roof" d={roof} />
        <text x={width - right} y={y(peak) - 6} text-anchor="end">
          {inUnit(peak, "FLOP/s")}
        </text>
        <text transform={`translate(${x(ridge)} ${y(peak)}) rotate(${slope})`} x={-24} y={-6} text-anchor="end">
          {inUnit(bandwidth, "B/s")}
        </text>
        {others.map(
          (other) =>
            other.roofline &&
            isInside(other.roofline) && (
              <a key={other.id} href={kernelLink(other)} tabIndex={-1}>
                <circle
                  class="other"
                  cx={x(intensityOf(other.roofline))}
                  cy={y(other.roofline.flops)}
                  r={3.5}
                  data-tip={`${other.display_name}\n${describe(other.roofline)}`}
                />
              </a>
            ),
        )}
        <path class="headroom" d={`M${x(intensity)} ${y(flops)}V${y(attainable)}`} />
        <circle class="this" cx={x(intensity)} cy={y(flops)} r={5.5} data-tip={describe(roofline)} />
      </svg>
      <p class="caption">
        {describe(roofline)}
        {roofline.bytes_measured ? "" : " (estimated from addresses)"}: {percent(flops / attainable)} of the roof above
        it.{others.length > 0 && " Grey points are other kernels."}
      </p>
    </div>
  );
}

export function RooflinePanel({ subject: { report, kernel, listing } }: { subject: Subject }) {
  const { roofline } = kernel;
  const drawable = roofline && roofline.flops > 0 && roofline.peak_flops > 0 && roofline.peak_bytes > 0;
  const others = report.kernels
    .filter((other) => other !== kernel && other.roofline?.flops && other.roofline.precision === roofline?.precision)
    .slice(0, mostOthers);
  const { flops, missing } = listing.detail;
  return (
    <Panel title="Roofline" term="roofline" aside={drawable && inWords(roofline.precision)}>
      {drawable ? (
        <Chart roofline={roofline} others={others} />
      ) : flops === 0 ? (
        <p class="dim">This kernel does no floating-point arithmetic, so it has no place on a roofline.</p>
      ) : (
        <Missing lacks={missing} what={lackOf(listing.detail)} />
      )}
    </Panel>
  );
}
