#include "profile/store_classes.h"

#include <algorithm>

namespace warpsight::profile {
namespace {

constexpr const char* class_tables = R"(
CREATE TABLE classes(kernel INTEGER, class INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER,
                     block_y INTEGER, block_z INTEGER, dynamic_shared_bytes INTEGER, launches INTEGER,
                     blocks_per_sm INTEGER, occupancy REAL, limiter TEXT, carveout_bytes INTEGER,
                     multiprocessors INTEGER, counted_launches INTEGER, sampled_ns INTEGER, doubt TEXT,
                     PRIMARY KEY(kernel, class));
CREATE TABLE class_times(kernel INTEGER, class INTEGER, probed INTEGER, launches INTEGER, total_ns INTEGER,
                         median_ns INTEGER, min_ns INTEGER, max_ns INTEGER);
CREATE TABLE class_counts(kernel INTEGER, class INTEGER, "offset" INTEGER, warps INTEGER, lanes INTEGER,
                          lanes_on INTEGER, PRIMARY KEY(kernel, class, "offset")) WITHOUT ROWID;
CREATE TABLE class_branches(kernel INTEGER, class INTEGER, "offset" INTEGER, taken INTEGER, divergent INTEGER,
                            PRIMARY KEY(kernel, class, "offset")) WITHOUT ROWID;
CREATE TABLE class_accesses(kernel INTEGER, class INTEGER, "offset" INTEGER, samples INTEGER, sectors INTEGER,
                            ideal_sectors INTEGER, wavefronts INTEGER, ideal_wavefronts INTEGER, local_sectors INTEGER,
                            ideal_local_sectors INTEGER, lane_stride INTEGER, lanes_per_address REAL,
                            table_bytes INTEGER, PRIMARY KEY(kernel, class, "offset")) WITHOUT ROWID;
)";

class ClassWriter {
 public:
  explicit ClassWriter(Database& database)
      : classes_(database.prepare_insert("classes")),
        times_(database.prepare_insert("class_times")),
        counts_(database.prepare_insert("class_counts")),
        branches_(database.prepare_insert("class_branches")),
        accesses_(database.prepare_insert("class_accesses")) {}

  void write(size_t number, const Kernel& kernel, size_t index) {
    const LaunchClass& one = kernel.measured.classes[index];
    const auto& [grid, block, shared_bytes] = one.shape;
    classes_.run(number, index, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
                 one.launches.count, member_of(one.occupancy, &device::Occupancy::blocks_per_sm),
                 member_of(one.occupancy, &device::Occupancy::theoretical),
                 member_of(one.occupancy, &device::Occupancy::limiter), null_if_zero(one.carveout_bytes),
                 null_if_zero(one.multiprocessors), one.measured.launches, one.sampled_ns, one.doubt);
    for (const bool probed : {false, true}) {
      if (const std::optional<Timing>& time = probed ? one.launches.probed : one.launches.untouched)
        times_.run(number, index, probed, time->launches, time->total_ns, time->median_ns, time->min_ns, time->max_ns);
    }
    for (size_t at = 0; const auto& [warps, lanes, lanes_on] : one.measured.counts) {
      const uint32_t offset = kernel.listing.instructions.at(at++).offset;
      if (warps != 0) counts_.run(number, index, offset, warps, lanes, lanes_on);
    }
    for (const auto& [offset, branch] : one.measured.branches)
      branches_.run(number, index, offset, branch.taken, branch.divergent);
    for (const auto& [offset, access] : one.measured.accesses) {
      const auto& [global, shared, local] = access.traffic;
      accesses_.run(number, index, offset, access.samples, member_of(global, &Traffic::actual),
                    member_of(global, &Traffic::ideal), member_of(shared, &Traffic::actual),
                    member_of(shared, &Traffic::ideal), member_of(local, &Traffic::actual),
                    member_of(local, &Traffic::ideal), access.lane_stride, access.lanes_per_address,
                    access.table_bytes);
    }
  }

 private:
  Statement classes_;
  Statement times_;
  Statement counts_;
  Statement branches_;
  Statement accesses_;
};

class ClassReader {
 public:
  ClassReader(Database& database, Profile& profile) : database_(database), profile_(profile) {}

  void read_classes(uint64_t most_counts) {
    LaunchClass one;
    auto& [grid, block, shared_bytes] = one.shape;
    std::optional<uint32_t> blocks;
    device::Occupancy occupancy;
    uint64_t counts = 0;
    for (Statement rows = select("grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared_bytes, launches, "
                                 "blocks_per_sm, occupancy, limiter, carveout_bytes, multiprocessors, "
                                 "counted_launches, sampled_ns, doubt",
                                 "classes");
         rows.next(kernel_, class_, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
                   one.launches.count, blocks, occupancy.theoretical, occupancy.limiter, one.carveout_bytes,
                   one.multiprocessors, one.measured.launches, one.sampled_ns, one.doubt);) {
      require(kernel_ < profile_.kernels.size() && class_ == profile_.kernels[kernel_].measured.classes.size(),
              "classes");
      Kernel& kernel = profile_.kernels[kernel_];
      occupancy.blocks_per_sm = blocks.value_or(0);
      one.occupancy = blocks ? std::optional(occupancy) : std::nullopt;
      const size_t size = one.measured.launches != 0 ? kernel.listing.instructions.size() : 0;
      counts += size;
      if (counts > most_counts) throw Error("its classes come to more than {} counts", most_counts);
      kernel.measured.classes.emplace_back(one).measured.counts.resize(size);
    }
  }

  void read_times() {
    bool probed = false;
    Timing time;
    for (Statement rows = select("probed, launches, total_ns, median_ns, min_ns, max_ns", "class_times");
         rows.next(kernel_, class_, probed, time.launches, time.total_ns, time.median_ns, time.min_ns, time.max_ns);) {
      Launches& launches = class_of("class_times").launches;
      require(time.launches <= launches.count, "class_times");
      (probed ? launches.probed : launches.untouched) = time;
    }
  }

  void read_counts() {
    uint32_t offset = 0;
    Counts counts;
    for (Statement rows = select("\"offset\", warps, lanes, lanes_on", "class_counts");
         rows.next(kernel_, class_, offset, counts.warps, counts.lanes, counts.lanes_on);) {
      std::vector<Counts>& all = class_of("class_counts").measured.counts;
      const std::vector<Instruction>& instructions = profile_.kernels[kernel_].listing.instructions;
      const size_t at = std::ranges::lower_bound(instructions, offset, {}, &Instruction::offset) - instructions.begin();
      require(at < all.size(), "class_counts");
      all[at] = counts;
    }
    Branch branch;
    for (Statement rows = select("\"offset\", taken, divergent", "class_branches");
         rows.next(kernel_, class_, offset, branch.taken, branch.divergent);)
      class_of("class_branches").measured.branches[offset] = branch;
  }

  void read_accesses() {
    uint32_t offset = 0;
    Access access;
    std::array<std::optional<uint64_t>, traffic_names.size()> actual;
    std::array<uint64_t, traffic_names.size()> ideal{};
    for (Statement rows = select("\"offset\", samples, sectors, ideal_sectors, wavefronts, ideal_wavefronts, "
                                 "local_sectors, ideal_local_sectors, lane_stride, lanes_per_address, table_bytes",
                                 "class_accesses");
         rows.next(kernel_, class_, offset, access.samples, actual[0], ideal[0], actual[1], ideal[1], actual[2],
                   ideal[2], access.lane_stride, access.lanes_per_address, access.table_bytes);) {
      std::ranges::transform(actual, ideal, access.traffic.begin(), traffic_if_known);
      class_of("class_accesses").measured.accesses[offset] = access;
    }
  }

 private:
  Statement select(std::string_view columns, std::string_view table) {
    return database_.prepare(fmt::format("SELECT kernel, class, {} FROM {} ORDER BY kernel, class", columns, table));
  }

  LaunchClass& class_of(std::string_view table) {
    require(kernel_ < profile_.kernels.size() && class_ < profile_.kernels[kernel_].measured.classes.size(), table);
    return profile_.kernels[kernel_].measured.classes[class_];
  }

  Database& database_;
  Profile& profile_;
  size_t kernel_ = 0;  // of the row at hand
  size_t class_ = 0;
};

}  // namespace

std::optional<Traffic> traffic_if_known(std::optional<uint64_t> actual, uint64_t ideal) {
  return actual ? std::optional(Traffic{*actual, ideal}) : std::nullopt;
}

void write_classes(Database& database, const Profile& profile) {
  database.execute(class_tables);
  ClassWriter writer(database);
  for (size_t number = 0; number < profile.kernels.size(); ++number) {
    for (size_t index = 0; index < profile.kernels[number].measured.classes.size(); ++index)
      writer.write(number, profile.kernels[number], index);
  }
}

void read_classes(Database& database, Profile& profile, uint64_t most_counts) {
  ClassReader reader(database, profile);
  reader.read_classes(most_counts);
  reader.read_times();
  reader.read_counts();
  reader.read_accesses();
}

}  // namespace warpsight::profile
