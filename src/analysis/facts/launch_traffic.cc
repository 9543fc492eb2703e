// Each byte of an array crosses L2 and DRAM once. What is read again costs more only if it has been evicted meanwhile:
// between the passes that a block makes over its own data, or between the waves of blocks that share it.
#include "analysis/facts/launch_traffic.h"

#include <fmt/ranges.h>

#include "analysis/facts/reuse.h"
#include "analysis/facts/waves.h"

namespace warpsight::analysis {
namespace {

// An array whose bytes are asked for more often than this in one pass is shared between blocks.
constexpr double requests_that_show_sharing = 1.5;
constexpr double largest_window = 25;
constexpr double sectors_in_a_burst = 2;  // of DRAM

// One instruction's part in the traffic of a launch.
struct Use {
  uint32_t at = 0;
  Access* access = nullptr;  // null for a transfer
  bool reads = false;
  bool writes = false;
  bool skips_l1 = false;
  double asked = 0;   // of L1
  double useful = 0;  // of that, what the lanes want
  double l2 = 0;
  double dram = 0;  // each way, for one that reads and writes
  bool is_shared = false;
};

struct ArrayUse {
  double bytes = 0;
  std::vector<Use*> uses;

  double sum(double Use::* figure) const {
    double total = 0;
    for (const Use* use : uses) total += use->*figure;
    return total;
  }
  // Shares the bytes out in proportion to another figure.
  void set(double Use::* figure, double total, double Use::* weight) const {
    const double weights = sum(weight);
    for (Use* use : uses) use->*figure = weights == 0 ? 0 : total * use->*weight / weights;
  }
  bool is_written() const { return uses.front()->writes; }
};

class Settler {
 public:
  Settler(const Slice& slice, const Workload& workload, const Launch& launch)
      : slice_(slice), workload_(workload), launch_(launch) {}

  void add(Access& access) {
    const double bytes = sector_bytes * workload_.warps[access.at];
    add({access.at, &access, access.kind != Access::Kind::store, !access.reads(), access.skips_l1,
         bytes * access.actual, bytes * access.ideal, bytes * access.l2_sectors, bytes * access.dram_sectors},
        access.array);
  }

  void add(const Transfer& transfer) {
    using enum sass::Direction;
    add({transfer.at, nullptr, transfer.form.direction != store, transfer.form.direction != load, transfer.is_copy(),
         transfer.delivered, transfer.bytes, transfer.delivered, transfer.bytes},
        transfer.array);
  }

  void settle(LaunchTraffic& traffic) {
    const auto touch = [&](double bytes, bool writes) {
      footprint_ += bytes;
      traffic.written_footprint += writes ? bytes : 0;
    };
    for (const auto& [number, array] : arrays_) touch(array.bytes, array.is_written());
    for (const Use* use : loose_) touch(use->dram, use->writes);
    std::vector<ArrayUse*> shared;
    for (auto& [number, array] : arrays_) {
      if (!array.is_written()) settle_l1(array);
      if (array.sum(&Use::l2) < array.bytes)
        array.set(&Use::l2, std::min(array.bytes, array.sum(&Use::asked)), &Use::asked);
      array.set(&Use::dram, array.bytes, &Use::l2);
      if (array.is_written()) continue;
      if (is_shared(array)) {
        shared.push_back(&array);
      } else if (is_read_again(array)) {
        const double between = footprint_ / std::max(launch_.waves(), 1.0);
        const double again = (array.sum(&Use::l2) - array.bytes) * share_evicted(launch_, between, l2_capacity());
        array.set(&Use::dram, array.bytes + again, &Use::l2);
      }
    }
    settle_shared(shared);
    sum_up(traffic);
  }

  std::span<Use* const> loose() const { return loose_; }

 private:
  void add(const Use& use, const std::optional<profile::Array>& array) {
    if (use.asked == 0) return;
    Use* kept = &uses_.emplace_back(use);
    if (!array || array->bytes == 0) return loose_.push_back(kept);
    ArrayUse& whole = arrays_[array->number];
    whole.bytes = static_cast<double>(array->bytes);
    whole.uses.push_back(kept);
  }

  double l2_capacity() const { return launch_.tuning.usable_l2_size * launch_.speeds.l2_bytes; }

  // The bytes past L1 in each outermost loop and outside them all, without the trips that only go over the same again.
  std::map<std::optional<uint32_t>, double> passes_over(const ArrayUse& array) const {
    std::map<std::optional<uint32_t>, double> passes;
    for (const Use* use : array.uses)
      passes[slice_.code.outermost_loop_of(use->at)] += use->l2 / (use->access != nullptr ? use->access->repeats : 1);
    return passes;
  }

  bool is_shared(const ArrayUse& array) const {
    return std::ranges::any_of(
        passes_over(array), [&](const auto& pass) { return pass.second > requests_that_show_sharing * array.bytes; });
  }

  bool is_read_again(const ArrayUse& array) const {
    const auto repeats = [](const Use* use) { return use->access != nullptr && use->access->repeats > 1; };
    return passes_over(array).size() > 1 || std::ranges::any_of(array.uses, repeats);
  }

  // As in pooling: a thread's index is divided into coordinates, and it reads the few elements around them. Stand-ins
  // for the sizes hide which warps meet, but neighbours are in one block.
  bool is_read_by_windows(const ArrayUse& array) const {
    const auto is_window = [](const Use* use) {
      return use->access != nullptr && use->access->known && (use->access->origins & origin::block) != 0 &&
             (!use->access->affine || use->access->per_trip.size() > 2);
    };
    return launch_.block.shared_bytes == 0 && array.sum(&Use::useful) <= largest_window * array.bytes &&
           std::ranges::all_of(array.uses, is_window);
  }

  void settle_l1(const ArrayUse& array) const {
    const double multiprocessors = std::min<double>(launch_.speeds.multiprocessors, launch_.blocks);
    const double capacity = l1_bytes_of(launch_);
    const double asked = array.sum(&Use::asked);
    if (std::ranges::any_of(array.uses, &Use::skips_l1)) return;
    const auto is_gather = [](const Use* use) { return use->access != nullptr && !use->access->known; };
    double bytes = array.sum(&Use::l2);
    if (std::ranges::none_of(array.uses, &Use::access)) {
      bytes = std::min(asked, launch_.tuning.texture_overlap * array.bytes);
      if (asked > array.bytes * multiprocessors)
        bytes = std::max(bytes, std::min(array.bytes, capacity) * multiprocessors);
    } else if (std::ranges::all_of(array.uses, is_gather) && asked > requests_that_show_sharing * array.bytes) {
      bytes = std::min(bytes, asked * std::max(1 - capacity / array.bytes, 0.0) + array.bytes * multiprocessors);
    } else if (is_read_by_windows(array)) {
      bytes = std::min(bytes, launch_.tuning.window_overlap * array.bytes);
    } else if (!is_shared(array) && is_read_again(array)) {
      const double between = footprint_ / std::max(launch_.waves(), 1.0) / multiprocessors;
      bytes = array.bytes + (bytes - array.bytes) * share_evicted(launch_, between, capacity);
    }
    if (array.bytes < capacity / 2) bytes = std::min(bytes, array.bytes * multiprocessors);
    array.set(&Use::l2, bytes, &Use::l2);
  }

  void settle_shared(std::span<ArrayUse* const> shared) const {
    std::vector<SharedArray> arrays;
    double other_bytes = footprint_;
    for (const ArrayUse* array : shared) {
      const Use& busiest = **std::ranges::max_element(array->uses, {}, &Use::l2);
      const bool is_plain =
          busiest.access != nullptr && (busiest.access->origins & origin::own) == 0 && busiest.access->known;
      arrays.push_back(
          {array->bytes, array->sum(&Use::l2), is_plain ? &slice_.sites[busiest.access->site] : nullptr, busiest.at});
      other_bytes -= array->bytes;
    }
    const std::vector<double> fetched = fetch_by_waves(slice_, workload_, launch_, arrays, other_bytes, l2_capacity());
    for (size_t index = 0; index < shared.size(); ++index) {
      const ArrayUse& array = *shared[index];
      double bytes = fetched[index];
      // Lanes that each go their own way find their sector in L2 by chance alone.
      const auto is_scattered = [](const Use* use) {
        return use->access != nullptr && !use->access->known && use->access->excess() > 2;
      };
      if (std::ranges::all_of(array.uses, is_scattered))
        bytes += (sectors_in_a_burst * arrays[index].l2_bytes - bytes) * std::max(1 - l2_capacity() / array.bytes, 0.0);
      array.set(&Use::dram, bytes, &Use::l2);
      for (Use* use : array.uses) use->is_shared = true;
    }
  }

  void sum_up(LaunchTraffic& traffic) {
    Flow dram;
    for (const Use& use : uses_) {
      dram.read += use.reads ? use.dram : 0;
      dram.written += use.writes ? use.dram : 0;
    }
    const double dirty = launch_.tuning.dirty_share_of_l2 * launch_.speeds.l2_bytes *
                         std::min(2 * dram.written / std::max(dram.total(), 1.0), 1.0);
    const double written_back = std::max(1 - dirty / std::max(dram.written, 1.0), 0.0);
    const auto crossings = [&](const Use& use) { return (use.reads ? 1 : 0) + (use.writes ? written_back : 0); };
    traffic.dram = {dram.read, dram.written * written_back};
    traffic.footprint = footprint_;
    for (const Use& use : uses_) {
      (use.writes ? traffic.l2.written : traffic.l2.read) += use.l2;
      if (use.access == nullptr) {
        (use.writes ? traffic.transferred.written : traffic.transferred.read) += use.l2;
        traffic.transferred_dram += use.dram * crossings(use);
        traffic.transferred_shared += use.is_shared ? use.l2 : 0;
        continue;
      }
      const double bytes = sector_bytes * workload_.warps[use.at];
      use.access->l2_sectors = use.l2 / bytes;
      use.access->dram_sectors = use.dram * crossings(use) / bytes;
      use.access->is_shared_by_blocks = use.is_shared;
    }
    double sure = 0;
    for (const auto& [number, array] : arrays_) {
      const double needed = std::min(array.bytes, array.sum(&Use::useful));
      traffic.needed_dram += needed * crossings(*array.uses.front());
      // Samples give an array's ends, and cannot show that all between them is touched. One pass over it does.
      const bool has_addresses = array.uses.front()->access != nullptr || array.uses.front()->skips_l1;
      if (has_addresses &&
          std::ranges::all_of(array.uses, [](const Use* use) { return use->access == nullptr || use->access->known; }))
        sure += needed;
    }
    traffic.least_dram = std::max(sure - launch_.speeds.l2_bytes, 0.0);
  }

  const Slice& slice_;
  const Workload& workload_;
  const Launch& launch_;
  std::deque<Use> uses_;
  std::map<uint32_t, ArrayUse> arrays_;
  std::vector<Use*> loose_;  // those whose array was not measured
  double footprint_ = 0;
};

// Without the size of an array, the code tells who shares it only if its address is a plain sum.
double doubt_of(const Slice& slice, const Warps& warps, std::span<Use* const> loose) {
  if (loose.empty()) return 0;
  const std::vector<bool> even = moves_evenly_with_blocks(slice, warps);
  double bytes = 0;
  for (const Use* use : loose) {
    if (use->access == nullptr || !use->access->known || !even[use->access->site]) bytes += use->l2;
  }
  return bytes;
}

}  // namespace

MemoryUse::MemoryUse(const Slice& slice, const Warps& warps, const Workload& workload, const Launch& launch)
    : accesses(find_accesses(slice, warps, workload, launch)) {
  constexpr std::array kind_words = {"bulk copies", "tensor-map copies", "textures", "surfaces"};
  Settler settler(slice, workload, launch);
  for (Access& access : accesses) {
    if (access.is_global() || access.space == sass::Space::generic) settler.add(access);
    if (access.space != sass::Space::local) continue;
    (access.reads() ? traffic.l2.read : traffic.l2.written) +=
        sector_bytes * workload.warps[access.at] * access.l2_sectors;
  }
  std::set<std::string_view> unseen_kinds;
  for (const Transfer& transfer : find_transfers(slice.code, workload)) {
    if (transfer.is_known) {
      settler.add(transfer);
    } else {
      traffic.unseen += transfer.bytes;
      unseen_kinds.insert(kind_words.at(static_cast<size_t>(transfer.form.form)));
    }
  }
  traffic.unseen_kinds = fmt::format("{}", fmt::join(unseen_kinds, " and "));
  settler.settle(traffic);
  if (launch.cycles) traffic.guessed_dram = doubt_of(slice, warps, settler.loose());
}

std::optional<Flow> measured_dram(const profile::Kernel& kernel) {
  const auto read = kernel.measured.counters.find("dram__bytes_read.sum");
  const auto written = kernel.measured.counters.find("dram__bytes_write.sum");
  if (read == kernel.measured.counters.end() || written == kernel.measured.counters.end()) return std::nullopt;
  return Flow{read->second, written->second};
}

}  // namespace warpsight::analysis
