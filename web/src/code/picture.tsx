// The picture of one request of a warp: which sectors of global memory, or banks of shared memory, its lanes touch.
import { counted, hex, oneDecimal, percent, whole } from "../data/format";
import type { Listing } from "../data/listing";
import { runningSum, upTo } from "../data/numbers";
import type { Subject } from "../data/subject";
import { amended } from "../ui/route";
import { SassText } from "../ui/syntax";
import { Term } from "../ui/tooltip";
import { selecting } from "./selection";
import { bytesUsed, lanes, type Request, sectorBytes, sectorsOf, wavefrontsOf, widthOf, wordsOf } from "./touches";

const pitch = 14;
const left = 42;
const width = lanes * pitch;
const sectorGap = 3;

const laneList = (list: number[]) => `${list.length > 1 ? "Lanes" : "Lane"} ${list.join(", ")}`;

function Scale({ name, y }: { name: string; y: number }) {
  return (
    <>
      <text y={y}>{name}</text>
      {[0, 8, 16, 24, 31].map((number) => (
        <text key={number} x={left + (number + 0.5) * pitch} y={y} text-anchor="middle">
          {number}
        </text>
      ))}
    </>
  );
}

function Sectors({ request }: { request: Request }) {
  const sectors = sectorsOf(request);
  const size = Math.min(8 * pitch, width / sectors.length);
  const start = left + (width - size * sectors.length) / 2;
  const [laneY, sectorY, height] = [21, 66, 24];
  const byteWidth = (size - sectorGap) / sectorBytes;
  return (
    <svg
      class="chart"
      viewBox={`0 0 ${left + width} 94`}
      role="img"
      aria-label={`${counted(sectors.length, "sector")} touched`}
    >
      <Scale name="lane" y={10} />
      <text y={sectorY + 16}>sector</text>
      {sectors.map(({ number, lanes: askers, used }, position) => {
        const x = start + position * size + sectorGap / 2;
        const runs = [...used].map(
          (byte) => `M${x + byte * byteWidth} ${sectorY}h${byteWidth}v${height}h${-byteWidth}z`,
        );
        const tip = `Bytes ${whole(number * sectorBytes)} to ${whole((number + 1) * sectorBytes - 1)}: ${used.size} wanted`;
        return (
          <g key={number} class="sector" data-tip={`${tip}\n${laneList(askers)}`}>
            {askers.map((lane) => {
              const byte = Math.max(0, (request.addresses[lane] ?? 0) - number * sectorBytes) + request.bytes / 2;
              const [from, to] = [left + (lane + 0.5) * pitch, x + Math.min(byte, sectorBytes) * byteWidth];
              return <path key={lane} class="thread" d={`M${from} ${laneY}C${from} 46 ${to} 42 ${to} ${sectorY}`} />;
            })}
            <rect class="wasted" x={x} y={sectorY} width={size - sectorGap} height={height} />
            <path class="wanted" d={runs.join("")} />
          </g>
        );
      })}
      {request.addresses.map((address, lane) => (
        <circle
          key={lane}
          class={address < 0 ? "idle" : "wanted"}
          cx={left + (lane + 0.5) * pitch}
          cy={laneY}
          r={3.5}
        />
      ))}
    </svg>
  );
}

function Banks({ request, expected }: { request: Request; expected: number }) {
  const words = wordsOf(request, expected);
  const passes = wavefrontsOf(words);
  const row = Math.min(pitch, 96 / passes);
  const gap = row > 6 ? 1.5 : 0.75;
  const top = 16;
  return (
    <svg
      class="chart"
      viewBox={`0 0 ${left + width} ${top + passes * row + 2}`}
      role="img"
      aria-label={`${counted(passes, "wavefront")} through the banks`}
    >
      <Scale name="bank" y={10} />
      <text y={top + 10}>pass 1</text>
      {passes * row > 30 && <text y={top + passes * row - 3}>{passes}</text>}
      {upTo(lanes).map((bank) => (
        <rect
          key={bank}
          class="empty"
          x={left + bank * pitch}
          y={top}
          width={pitch - 1.5}
          height={passes * row - gap}
        />
      ))}
      {words.map(({ bank, wavefront, conflicts, lanes: askers }) => (
        <g key={`${bank} ${wavefront}`} data-tip={`Bank ${bank}, pass ${wavefront + 1}\n${laneList(askers)}`}>
          <rect
            class={conflicts ? "conflict" : "wanted"}
            x={left + bank * pitch}
            y={top + wavefront * row}
            width={pitch - 1.5}
            height={row - gap}
          />
          {row >= 12 && (
            <text class="inside" x={left + bank * pitch + 6.25} y={top + (wavefront + 0.5) * row + 2.2}>
              {askers.length > 1 ? "+" : askers[0]}
            </text>
          )}
        </g>
      ))}
    </svg>
  );
}

/** Where the addresses are not known, only how many pieces a request takes can be drawn. */
function Amounts({ actual, ideal }: { actual: number; ideal: number }) {
  const boxes = Math.max(lanes, Math.ceil(actual));
  const size = width / boxes;
  const row = (name: string, y: number, amount: number) => (
    <>
      <text y={y + 13}>{name}</text>
      {upTo(boxes).map((box) => {
        const part = (upToHere: number) => Math.max(0, Math.min(1, upToHere - box)) * (size - 2);
        const place = { x: left + box * size, y, height: 18 };
        return (
          <g key={box}>
            <rect class="empty" {...place} width={size - 2} />
            <rect class="conflict" {...place} width={part(amount)} />
            <rect class="wanted" {...place} width={part(ideal)} />
          </g>
        );
      })}
    </>
  );
  return (
    <svg class="chart" viewBox={`0 0 ${left + width} 46`} role="img" aria-label="Taken, against ideal">
      {row("taken", 2, actual)}
      {row("ideal", 26, ideal)}
    </svg>
  );
}

/** What one request takes on average, as measured. */
function measuredOf(listing: Listing, index: number) {
  const access = listing.accesses.get(index);
  const traffic = access?.sectors ?? access?.wavefronts ?? access?.local_sectors;
  const requests = listing.detail.counts?.warps[index];
  if (!access || !traffic || !requests) return undefined;
  const shared = traffic === access.wavefronts;
  const stride = traffic === access.local_sectors ? undefined : access.lane_stride;
  return { actual: traffic[0] / requests, ideal: traffic[1] / requests, requests, shared, stride };
}

/** Of these instructions, the memory access that wastes the most. */
export function worstAccess(listing: Listing, instructions: number[]): number | undefined {
  const waste = (index: number) => {
    const measured = measuredOf(listing, index);
    const { actual, ideal } = measured ?? listing.predictions.get(index) ?? { actual: 0, ideal: 0 };
    // Among accesses that waste nothing, the busiest wins.
    return (actual - 0.999 * ideal) * (measured?.requests ?? 1);
  };
  return instructions.filter((index) => waste(index) > 0).sort((a, b) => waste(b) - waste(a))[0];
}

export function MemoryPicture({ subject, index }: { subject: Subject; index: number }) {
  const { listing } = subject;
  const text = listing.text[index] ?? "";
  const measured = measuredOf(listing, index);
  const prediction = listing.predictions.get(index);
  const shared = prediction?.shared ?? measured?.shared ?? false;
  const cost = (request: Request) =>
    shared ? wavefrontsOf(wordsOf(request, measured?.actual ?? 0)) : sectorsOf(request).length;

  const candidates: { request: Request; basis: string; takes: number }[] = [];
  if (prediction?.lane_steps.length) {
    const request = { addresses: runningSum(prediction.lane_steps), bytes: prediction.bytes };
    const assuming = prediction.depends_on && `, which depends on ${prediction.depends_on}`;
    candidates.push({ request, basis: `The address is ${prediction.address}${assuming}.`, takes: prediction.actual });
  }
  if (measured?.stride !== undefined) {
    const { stride } = measured;
    const addresses = upTo(lanes).map((lane) => Math.abs(stride) * (stride < 0 ? lanes - 1 - lane : lane));
    const request = { addresses, bytes: widthOf(text) };
    const basis = `Drawn from the measured step between lanes, ${counted(stride, "byte")}.`;
    candidates.push({ request, basis, takes: cost(request) });
  }
  // A picture that the measurement contradicts would mislead. One more piece is allowed for, as misalignment gives.
  const drawn = candidates.find(
    ({ takes }) => !measured || Math.abs(takes - measured.actual) <= Math.max(1, takes / 4),
  );
  const { actual, ideal } = measured ?? prediction ?? { actual: 0, ideal: 0 };
  const sectors = drawn && !shared ? sectorsOf(drawn.request) : undefined;
  return (
    <section class="picture" aria-label="Memory picture">
      <h3>
        <span>
          {oneDecimal(actual)}{" "}
          <Term name={shared ? "wavefront" : "sector"}>
            {shared ? "wavefront" : "sector"}
            {oneDecimal(actual) === "1" ? "" : "s"}
          </Term>{" "}
          a request{actual > 1.05 * ideal ? `, where ${oneDecimal(ideal)} would do` : ", the fewest possible"}
        </span>
        <small>{measured ? "measured" : "from the code"}</small>
      </h3>
      <a class="cause" href={amended(selecting.instruction(subject, index))}>
        <code class="clip">
          <span class="comment">{hex(listing.offsets[index] ?? 0)}</span> <SassText text={text} />
        </code>
      </a>
      {!drawn ? (
        <Amounts actual={actual} ideal={ideal} />
      ) : shared ? (
        <Banks request={drawn.request} expected={drawn.takes} />
      ) : (
        <Sectors request={drawn.request} />
      )}
      <p class="caption">
        {sectors &&
          `Blue is what the lanes want: ${percent(bytesUsed(sectors) / (sectors.length * sectorBytes))} of what is moved. `}
        {drawn && shared && actual > 1.05 * ideal && "Orange words wait for a later pass. "}
        {drawn?.basis ?? "The lanes follow no one known pattern: this is the mean of the sampled requests."}
      </p>
    </section>
  );
}
