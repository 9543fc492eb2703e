// The picture of one request of a warp: which sectors of global memory, or banks of shared memory, its lanes touch.
import { counted, hex, oneDecimal, percent, whole } from "../data/format";
import type { Listing } from "../data/listing";
import type { BankPicture, SectorPicture } from "../data/model";
import { upTo } from "../data/numbers";
import type { Subject } from "../data/subject";
import { amended } from "../ui/route";
import { SassText } from "../ui/syntax";
import { Term } from "../ui/tooltip";
import { selecting } from "./selection";

const lanes = 32;
const sectorBytes = 32;
const pitch = 14;
const left = 42;
const width = lanes * pitch;
const sectorGap = 3;

const bitsOf = (mask: number) => upTo(32).filter((bit) => (mask >>> bit) & 1);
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

function Sectors({ picture }: { picture: SectorPicture }) {
  const { sectors } = picture;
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
      {sectors.map(([number, laneBits, byteBits], position) => {
        const [askers, used] = [bitsOf(laneBits), bitsOf(byteBits)];
        const x = start + position * size + sectorGap / 2;
        const runs = used.map((byte) => `M${x + byte * byteWidth} ${sectorY}h${byteWidth}v${height}h${-byteWidth}z`);
        const tip = `Bytes ${whole(number * sectorBytes)} to ${whole((number + 1) * sectorBytes - 1)}: ${used.length} wanted`;
        return (
          <g key={number} class="sector" data-tip={`${tip}\n${laneList(askers)}`}>
            {askers.map((lane) => {
              const byte = Math.max(0, (picture.addresses[lane] ?? 0) - number * sectorBytes) + picture.bytes / 2;
              const [from, to] = [left + (lane + 0.5) * pitch, x + Math.min(byte, sectorBytes) * byteWidth];
              return <path key={lane} class="thread" d={`M${from} ${laneY}C${from} 46 ${to} 42 ${to} ${sectorY}`} />;
            })}
            <rect class="wasted" x={x} y={sectorY} width={size - sectorGap} height={height} />
            <path class="wanted" d={runs.join("")} />
          </g>
        );
      })}
      {picture.addresses.map((address, lane) => (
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

function Banks({ picture: { words, passes } }: { picture: BankPicture }) {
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
      {words.map(([bank, wavefront, before, laneBits]) => (
        <g key={`${bank} ${wavefront}`} data-tip={`Bank ${bank}, pass ${wavefront + 1}\n${laneList(bitsOf(laneBits))}`}>
          <rect
            class={before ? "conflict" : "wanted"}
            x={left + bank * pitch}
            y={top + wavefront * row}
            width={pitch - 1.5}
            height={row - gap}
          />
          {row >= 12 && (
            <text class="inside" x={left + bank * pitch + 6.25} y={top + (wavefront + 0.5) * row + 2.2}>
              {bitsOf(laneBits).length > 1 ? "+" : bitsOf(laneBits)[0]}
            </text>
          )}
        </g>
      ))}
    </svg>
  );
}

/** Of these instructions, the memory access that wastes the most. */
export function worstAccess(listing: Listing, instructions: number[]): number | undefined {
  const waste = (index: number) => {
    const { actual = 0, ideal = 0, measured } = listing.requests.get(index) ?? {};
    // Among accesses that waste nothing, the busiest wins.
    return (actual - 0.999 * ideal) * (measured ? (listing.detail.counts?.warps[index] ?? 1) : 1);
  };
  return instructions.filter((index) => waste(index) > 0).sort((a, b) => waste(b) - waste(a))[0];
}

export function MemoryPicture({ subject, index }: { subject: Subject; index: number }) {
  const { listing } = subject;
  const request = listing.requests.get(index);
  if (!request) return null;
  const { actual, ideal, shared, measured, address = "", depends_on: dependsOn } = request;
  const picture = listing.detail.pictures[request.picture ?? -1];
  const unit = shared ? "wavefront" : "sector";
  return (
    <section class="picture" aria-label="Memory picture">
      <h3>
        <span>
          {oneDecimal(actual)} <Term name={unit}>{actual === 1 ? unit : `${unit}s`}</Term> a request
          {actual > ideal ? `, where ${oneDecimal(ideal)} would do` : ", the fewest possible"}
        </span>
        <small>{measured ? "measured" : "from the code"}</small>
      </h3>
      <a class="cause" href={amended(selecting.instruction(subject, index))}>
        <code class="clip">
          <span class="comment">{hex(listing.offsets[index] ?? 0)}</span> <SassText text={listing.text[index] ?? ""} />
        </code>
      </a>
      {picture && ("words" in picture ? <Banks picture={picture} /> : <Sectors picture={picture} />)}
      <p class="caption">
        {picture && "wanted" in picture && `Blue is what the lanes want: ${percent(picture.wanted)} of what is moved. `}
        {picture && shared && actual > ideal && "Orange words wait for a later pass. "}
        {picture
          ? `The address is ${address}${dependsOn ? `, which depends on ${dependsOn}` : ""}.`
          : measured && "That is the mean of the sampled requests. They follow no one known pattern, so none is drawn."}
      </p>
    </section>
  );
}
