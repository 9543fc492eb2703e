#include "analysis/model/cost.h"

#include "base/text.h"
#include "target/nvidia/sass/arithmetic.h"

namespace warpsight::analysis {
namespace {

using device::Speeds;
using device::warp_size;

struct Pipe {
  Unit unit;
  double lanes;  // in a cycle
};

std::optional<Pipe> pipe_of(const sass::Instruction& native, const Speeds& speeds) {
  const bool converts =
      native.facts().shape == sass::Shape::conversion || native.facts().opcode_class == ir::OpcodeClass::conversion;
  if (converts && native.is_64_bit() && !native.is(sass::Op::UFRND)) return Pipe{special, speeds.fp64_conversions};
  switch (native.facts().pipe) {
    case sass::Pipe::fp16: return Pipe{fp32, Speeds::integer};
    case sass::Pipe::fp32: return Pipe{fp32, speeds.fp32};
    case sass::Pipe::fp64: return Pipe{fp64, speeds.fp64};
    case sass::Pipe::integer: return Pipe{integer, Speeds::integer};
    case sass::Pipe::multiplier:
      return Pipe{multiplier, Speeds::integer / (native.has(sass::Mod::HI, sass::Mod::WIDE) ? 2 : 1)};
    case sass::Pipe::special: return Pipe{special, Speeds::special};
    case sass::Pipe::texture: return Pipe{l1, 4};
    case sass::Pipe::shuffle: return Pipe{l1, warp_size};
    default: return std::nullopt;
  }
}

double share_of_tensor_peak(const sass::Instruction& native, const device::Tuning& tuning) {
  if (native.is(sass::Op::DMMA)) return native.matrix.m == 8 ? tuning.small_double_product_pace : 1;
  return native.is(sass::Op::HMMA, sass::Op::IMMA) ? tuning.warp_product_pace : 1;
}

}  // namespace

Cost& Cost::add(const Cost& more, double times) {
  for (size_t unit = 0; unit < unit_count; ++unit) busy[unit] += times * more.busy[unit];
  through_cache += times * more.through_cache;
  waiting += times * more.waiting;
  samples += times * more.samples;
  return *this;
}

Costs::Costs(const Slice& slice, const Workload& workload, const Launch& launch, const MemoryUse& memory,
             std::span<const profile::Blame> blames)
    : slice_(slice),
      code_(slice.code),
      workload_(workload),
      launch_(launch),
      tuning_(launch.tuning),
      accesses_(memory.accesses),
      waited_for_(code_.size()),
      samples_(code_.size()) {
  for (const profile::Blame& blame : blames) samples_[blame.cause / binary::instruction_bytes] += blame.samples;
  find_waits();
  for (uint32_t at = 0; at < code_.size(); ++at) total_ += of(at);
  const LaunchTraffic& traffic = memory.traffic;
  total_ += of_bytes(traffic.transferred, traffic.transferred_shared, 0, traffic.transferred_dram);
}

// In a cycle, a slice of L2 looks up one line, and gives two sectors or takes one.
Cost Costs::of_bytes(const Flow& l2_bytes, double shared_bytes, double lines, double dram_bytes) const {
  const Speeds& speeds = launch_.speeds;
  const double slices = tuning_.slice_bytes != 0 ? tuning_.l2_pace * speeds.l2_bytes / tuning_.slice_bytes
                                                 : tuning_.slices_per_multiprocessor * speeds.multiprocessors;
  const double read = l2_bytes.read - tuning_.shared_reads_joined * shared_bytes;
  Cost cost;
  cost.busy[l2] = std::max(lines, (read / 2 + tuning_.write_cycles_beside_reads * l2_bytes.written) / sector_bytes) /
                  (tuning_.usable_l2_share * slices);
  cost.busy[dram] = dram_bytes * speeds.cycles_per_second / (tuning_.usable_dram_share * speeds.dram_bytes_per_second);
  return cost;
}

double Costs::latency_of(uint32_t at) const {
  if (code_[at].opcode_class == ir::OpcodeClass::texture) return tuning_.texture_latency;
  if (slice_.site_of[at] == Slice::no_slot) return tuning_.special_latency;
  const Access& access = accesses_[slice_.site_of[at]];
  if (access.space == sass::Space::shared || access.space == sass::Space::constant)
    return tuning_.shared_latency + tuning_.latency_of_a_trip * access.actual;
  // A request waits for the slowest of its sectors.
  const double misses_l1 =
      access.kind == Access::Kind::atomic
          ? 1
          : std::min(tuning_.reach_of_a_miss * access.l2_sectors / std::max(access.actual, 1.0), 1.0);
  const double misses_l2 = std::min(tuning_.reach_of_a_miss * access.dram_sectors / std::max(access.actual, 1.0), 1.0);
  return tuning_.l1_latency + tuning_.latency_of_a_trip * access.lines +
         misses_l1 * (tuning_.l2_latency - tuning_.l1_latency) +
         misses_l2 * (tuning_.dram_latency - tuning_.l2_latency);
}

// Plays one warp down the code. A wait is shared among what it waits for, by how late each is.
void Costs::find_waits() {
  struct InFlight {
    uint32_t at;
    double ready;
  };
  std::array<std::vector<InFlight>, sass::scoreboard_count> in_flight;
  double now = 0;
  for (uint32_t at = 0; at < code_.size(); ++at) {
    if (workload_.warps[at] == 0) continue;
    const uint64_t awaited = code_.schedule(at).wait_mask;
    double until = now;
    double lateness = 0;
    for (unsigned scoreboard = 0; awaited >> scoreboard != 0; ++scoreboard) {
      for (const InFlight& one :
           (awaited >> scoreboard & 1) != 0 ? std::span(in_flight.at(scoreboard)) : std::span<InFlight>()) {
        until = std::max(until, one.ready);
        lateness += std::max(one.ready - now, 0.0);
      }
    }
    for (unsigned scoreboard = 0; awaited >> scoreboard != 0; ++scoreboard) {
      if ((awaited >> scoreboard & 1) == 0) continue;
      for (const InFlight& one : in_flight.at(scoreboard)) {
        if (one.ready <= now) continue;
        waited_for_[one.at] +=
            (until - now) * (one.ready - now) / lateness * std::min(workload_.warps[at], workload_.warps[one.at]);
      }
      in_flight.at(scoreboard).clear();
    }
    if (const uint64_t raised = code_.schedule(at).write_scoreboard; raised < sass::scoreboard_count)
      in_flight.at(raised).push_back({at, until + latency_of(at)});
    now = until + static_cast<double>(std::max<uint64_t>(code_.schedule(at).stall, 1));
  }
}

Cost Costs::of_traffic(const Access& access) const {
  Cost cost;
  if (access.space == sass::Space::constant) return cost;
  const double width = std::min<double>(access.bytes * workload_.lanes_on[access.at] / line_bytes, access.actual / 4);
  // A run of bytes that straddles two lines costs little more than one that does not.
  const double lines = access.actual <= 4 * width + 1 && access.actual >= 4
                           ? width + tuning_.straddling_cost * (access.lines - width)
                           : access.lines;
  cost.busy[l1] = access.space == sass::Space::shared  ? access.actual
                  : access.space == sass::Space::local ? std::max(access.actual / 4, access.actual - access.ideal)
                                                       : std::max(lines, width);
  cost.busy[l1] = std::max(cost.busy[l1], 1.0);
  // A copy's data goes through once, which its shared side pays for, while its lines are looked up.
  if (access.kind == Access::Kind::copy && access.is_global()) cost.busy[l1] = std::max(cost.busy[l1] - width, 0.0);
  if (access.space != sass::Space::shared) cost.through_cache = cost.busy[l1];
  const double bytes = access.l2_sectors * sector_bytes;
  // Every store goes through, and sends its address and its data one after the other.
  const double lines_past_l1 = access.lines * (access.reads() ? access.l2_sectors / std::max(access.actual, 1.0) : 2);
  cost +=
      of_bytes(access.reads() ? Flow{.read = bytes} : Flow{.written = bytes}, access.is_shared_by_blocks ? bytes : 0,
               access.is_global() ? lines_past_l1 : 0, access.dram_sectors * sector_bytes);
  if (access.kind == Access::Kind::atomic && access.is_global()) {
    const double by_warps = access.known && access.own_to_warp > 0.6 ? launch_.warps_in_block() : 1;
    // The bytes that the blocks of one wave aim at.
    double span = by_warps * access.span();
    for (size_t axis = 0; access.known && axis < 3; ++axis) {
      const double blocks = launch_.grid ? launch_.grid->at(axis) : launch_.blocks;
      span += std::abs(static_cast<double>(access.per_index.at(3 + axis))) * blocks / std::max(launch_.waves(), 1.0);
    }
    const double places = std::clamp(span / line_bytes, 1.0, tuning_.atomic_units);
    cost.busy[atomics] = tuning_.cycles_per_atomic * access.actual * access.lanes_per_address / places;
  }
  return cost * workload_.warps[access.at];
}

Cost Costs::of(uint32_t at) const {
  Cost cost;
  cost.samples = samples_[at];
  const double warps = workload_.warps[at];
  if (warps == 0) return cost;
  cost.busy[issue] = warps * warp_size / Speeds::issue;
  if (const std::optional<Pipe> pipe = pipe_of(code_.native(at), launch_.speeds))
    cost.busy[pipe->unit] = warps * warp_size / pipe->lanes;
  if (code_[at].opcode_class == ir::OpcodeClass::tensor) {
    if (const auto product = sass::arithmetic_of(code_.native(at)))
      cost.busy[tensor] = warps * warp_size * product->per_lane / launch_.speeds.peak_flops(product->pace) /
                          share_of_tensor_peak(code_.native(at), tuning_);
  }
  for (size_t site = slice_.site_of[at]; site < accesses_.size() && accesses_[site].at == at; ++site)
    cost += of_traffic(accesses_[site]);
  auto cycles = static_cast<double>(std::max<uint64_t>(code_.schedule(at).stall, 1));
  if (code_[at].transfer == ir::Transfer::branch) cycles += tuning_.branch_latency;
  if (code_.is_barrier(at)) cycles += tuning_.barrier_latency;
  cost.waiting = warps * cycles + waited_for_[at];
  return cost;
}

Cost Costs::of(const Indices& instructions) const {
  Cost cost;
  for (const uint32_t at : instructions) cost += of(at);
  return cost;
}

Cost Costs::of_excess(const Access& access) const {
  Access mended = access;
  mended.actual = access.ideal;
  mended.lines = access.ideal / 4;
  mended.l2_sectors = std::min(access.l2_sectors, access.ideal);
  mended.dram_sectors = std::min(access.dram_sectors, access.ideal);
  Cost saved = of_traffic(access);
  saved -= of_traffic(mended);
  saved.waiting = std::min<double>(tuning_.waits_saved_by_coalescing * waited_for_[access.at],
                                   tuning_.latency_of_a_trip * saved.busy[l1]);
  if (access.space == sass::Space::shared)
    saved.waiting =
        waited_for_[access.at] * tuning_.latency_of_a_trip * (access.actual - access.ideal) / latency_of(access.at);
  saved.samples = samples_[access.at] * (1 - 1 / access.excess());
  return saved;
}

Cost Costs::of_simple(Unit unit, uint32_t at, double each) const {
  const double warps = each * workload_.warps[at];
  Cost cost;
  cost.busy[issue] = warps * warp_size / Speeds::issue;
  cost.busy[unit] = warps * warp_size / (unit == fp32 ? launch_.speeds.fp32 : unit == l1 ? warp_size : Speeds::integer);
  cost.waiting = tuning_.simple_latency * warps;
  return cost;
}

Cost Costs::of_waiting_for(uint32_t at) const { return {.waiting = waited_for_[at], .samples = samples_[at]}; }

}  // namespace warpsight::analysis
