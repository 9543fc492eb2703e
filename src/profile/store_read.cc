// A profile may have been edited with SQL, or damaged, so every index in it is checked here and trusted afterwards.
#include <algorithm>

#include "profile/database.h"
#include "profile/migrate.h"
#include "profile/store.h"
#include "profile/store_classes.h"
#include "profile/store_host.h"
#include "profile/store_reaches.h"
#include "profile/store_timelines.h"
#include "profile/store_tools.h"
#include "profile/store_trials.h"

namespace warpsight::profile {
namespace {

constexpr std::string_view sqlite_magic = "SQLite format 3";
constexpr int oldest_format_version = 3;
constexpr size_t application_id_offset = 68;
// A slice has a count for every instruction, and the file only those that are not zero.
constexpr uint64_t spare_slice_counts = 10'000'000;
constexpr uint64_t slice_counts_per_byte = 50;

class Reader {
 public:
  Reader(const Path& path, uint64_t file_bytes)
      : database_(path, Database::Access::read),
        most_slice_counts_(spare_slice_counts + slice_counts_per_byte * file_bytes) {
    database_.prepare("PRAGMA user_version").next(version_);
  }

  int version() const { return version_; }

  Profile read() {
    database_.require_plain_tables();
    read_run();
    read_kernels();
    read_configs();
    read_times();
    read_structure();
    read_instructions();
    read_measurements();
    read_ranges();
    read_slices();
    read_declarations();
    read_hardware_measurements();
    read_timelines(database_, profile_);
    if (has_table("calls")) read_host(database_, profile_);
    if (profile_.run && has_table("sampling"))
      select("period_cycles", "sampling", "rowid").next(profile_.run->stall_period);
    if (has_table("tool_figures")) read_tool_reports(database_, profile_);
    read_ranks();
    if (has_table("processes")) read_processes();
    if (has_table("atomic_tables")) read_atomic_tables();
    version_ >= 4 ? read_classes(database_, profile_, most_slice_counts_) : migrate_from_format_3(profile_);
    if (has_table("reaches")) read_reaches(database_, profile_);
    if (has_table("trials")) read_trials(database_, profile_);
    return std::move(profile_);
  }

 private:
  Statement select(std::string_view columns, std::string_view table, std::string_view order) {
    return database_.prepare(fmt::format("SELECT {} FROM {} ORDER BY {}", columns, table, order));
  }

  // An older file is never changed: a column that came later is read from it as NULL.
  std::string since(int version, std::string_view column) const {
    return fmt::format(", {}", version_ >= version ? column : "NULL");
  }

  Kernel& kernel_of(std::string_view table) {
    require(kernel_ < profile_.kernels.size(), table);
    return profile_.kernels[kernel_];
  }

  void read_run() {
    Run& run = profile_.run.emplace();
    require(select("complete, exit_status, driver_version, cupti_version, dropped_spans, job", "run", "rowid")
                .next(profile_.complete, run.exit_status, run.driver_version, run.cupti_version,
                      profile_.timeline.dropped_spans, run.job),
            "run");
    std::string text;
    for (Statement rows = select("text", "arguments", "position"); rows.next(text);) run.command.push_back(text);
    Device device;
    for (Statement rows =
             select("name, arch, multiprocessors, clock_khz, dram_bytes_per_second, l2_bytes", "devices", "device");
         rows.next(device.name, device.arch, device.multiprocessors, device.clock_khz, device.dram_bytes_per_second,
                   device.l2_bytes);) {
      run.devices.push_back(device);
    }
    std::string key;
    for (Statement rows = select("code, message", "diagnostics", "position"); rows.next(key, text);) {
      profile_.diagnostics.push_back({key, text});
    }
    for (Statement rows = select("file, text", "sources", "file"); rows.next(key, text);) profile_.sources[key] = text;
  }

  void read_kernels() {
    Statement rows = select(
        "kernel, id, name, display_name, arch, registers, static_shared_bytes, reserved_shared_bytes, "
        "stack_bytes, spill_store_bytes, spill_load_bytes, instruction_count, launches, simd_width" +
            since(4, "barriers"),
        "kernels", "kernel");
    Kernel kernel;
    binary::Resources& has = kernel.resources;
    std::optional<uint64_t> launches;
    std::optional<uint32_t> simd_width;
    while (rows.next(kernel_, kernel.id, kernel.name, kernel.display_name, kernel.arch, has.registers,
                     has.static_shared_bytes, has.reserved_shared_bytes, has.stack_bytes, has.spill_store_bytes,
                     has.spill_load_bytes, kernel.instruction_count, launches, simd_width, has.barriers)) {
      kernel.simd_width = simd_width.value_or(device::warp_size);
      require(kernel_ == profile_.kernels.size(), "kernels");
      kernel.measured.launches = launches ? std::optional(Launches{*launches}) : std::nullopt;
      profile_.kernels.push_back(kernel);
    }
    std::string measurement;
    Collection collection;
    for (Statement more = select("kernel, measurement, status, launches, reason", "collected", "kernel");
         more.next(kernel_, measurement, collection.status, collection.launches, collection.reason);) {
      kernel_of("collected").measured.collected[measurement] = collection;
    }
  }

  void read_configs() {
    Statement rows = select(
        "kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared_bytes, launches, "
        "blocks_per_sm, occupancy, limiter" +
            since(4, "carveout_bytes"),
        "configs", "kernel, config");
    Shape shape;
    Launches launches;
    std::optional<uint32_t> blocks;
    device::Occupancy occupancy;
    uint32_t carveout_bytes = 0;
    while (rows.next(kernel_, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0], shape.block[1],
                     shape.block[2], shape.dynamic_shared_bytes, launches.count, blocks, occupancy.theoretical,
                     occupancy.limiter, carveout_bytes)) {
      occupancy.blocks_per_sm = blocks.value_or(0);
      kernel_of("configs").measured.configs.push_back(
          {shape, launches, blocks ? std::optional(occupancy) : std::nullopt, carveout_bytes});
    }
  }

  void read_times() {
    Statement rows = select("kernel, config, probed, launches, total_ns, median_ns, min_ns, max_ns", "times", "rowid");
    std::optional<size_t> config;
    bool probed = false;
    Timing time;
    while (rows.next(kernel_, config, probed, time.launches, time.total_ns, time.median_ns, time.min_ns, time.max_ns)) {
      Kernel& kernel = kernel_of("times");
      Launches* launches = kernel.measured.launches ? &*kernel.measured.launches : nullptr;
      if (config)
        launches = *config < kernel.measured.configs.size() ? &kernel.measured.configs[*config].launches : nullptr;
      require(launches != nullptr && time.launches <= launches->count, "times");
      (probed ? launches->probed : launches->untouched) = time;
    }
  }

  void read_structure() {
    uint32_t offset = 0;
    std::string name;
    for (Statement rows = select("kernel, \"offset\", name", "routines", "kernel"); rows.next(kernel_, offset, name);) {
      kernel_of("routines").listing.routines[offset] = name;
    }
    Loop loop;
    for (Statement rows = select("kernel, header_offset, parent, timing_dependent", "loops", "kernel, loop");
         rows.next(kernel_, loop.header_offset, loop.parent, loop.timing_dependent);) {
      require(!loop.parent || *loop.parent < kernel_of("loops").listing.loops.size(), "loops");
      kernel_of("loops").listing.loops.push_back(loop);
    }
    size_t location = 0;
    binary::SourceFrame frame;
    for (Statement rows = select("kernel, location, file, line, function", "locations", "kernel, location, depth");
         rows.next(kernel_, location, frame.file, frame.line, frame.function);) {
      std::vector<binary::InlineChain>& locations = kernel_of("locations").listing.locations;
      require(location <= locations.size(), "locations");
      if (location == locations.size()) locations.emplace_back();
      locations[location].push_back(frame);
    }
  }

  void read_instructions() {
    std::string ptx;
    for (Statement texts = select("kernel, text", "ptx", "kernel"); texts.next(kernel_, ptx);)
      kernel_of("ptx").listing.ptx = {ptx};
    Statement rows = select(
        "kernel, \"offset\", text, opcode_class, block, loop, location, warps, lanes, lanes_on, control, ptx_line",
        "instructions", "kernel, \"offset\"");
    Instruction one;
    std::string opcode_class;
    std::optional<uint64_t> warps;
    uint64_t lanes = 0;
    uint64_t lanes_on = 0;
    uint32_t ptx_line = 0;
    while (rows.next(kernel_, one.offset, one.text, opcode_class, one.block, one.loop, one.location, warps, lanes,
                     lanes_on, one.control, ptx_line)) {
      Kernel& kernel = kernel_of("instructions");
      require((!one.loop || *one.loop < kernel.listing.loops.size()) &&
                  (!one.location || *one.location < kernel.listing.locations.size()),
              "instructions");
      one.opcode_class = ir::opcode_class_named(opcode_class);
      one.counts = warps ? std::optional(Counts{*warps, lanes, lanes_on}) : std::nullopt;
      kernel.listing.instructions.push_back(one);
      if (kernel.listing.ptx) kernel.listing.ptx->lines.push_back(ptx_line);
    }
  }

  void read_measurements() {
    uint32_t offset = 0;
    Branch branch;
    for (Statement rows = select("kernel, \"offset\", taken, divergent", "branches", "kernel");
         rows.next(kernel_, offset, branch.taken, branch.divergent);)
      kernel_of("branches").measured.branches[offset] = branch;
    Work work;
    for (Statement rows = select("kernel, \"offset\", unit, kind, per_lane", "work", "rowid");
         rows.next(kernel_, offset, work.unit, work.kind, work.per_lane);)
      kernel_of("work").measured.work.emplace(offset, work);
    Statement rows = select(
        "kernel, \"offset\", samples, sectors, ideal_sectors, wavefronts, ideal_wavefronts, local_sectors, "
        "ideal_local_sectors, lane_stride, lanes_per_address",
        "accesses", "kernel");
    Access access;
    std::array<std::optional<uint64_t>, traffic_names.size()> actual;
    std::array<uint64_t, traffic_names.size()> ideal{};
    while (rows.next(kernel_, offset, access.samples, actual[0], ideal[0], actual[1], ideal[1], actual[2], ideal[2],
                     access.lane_stride, access.lanes_per_address)) {
      std::ranges::transform(actual, ideal, access.traffic.begin(), traffic_if_known);
      kernel_of("accesses").measured.accesses[offset] = access;
    }
  }

  void read_declarations() {
    std::optional<uint32_t> x;
    uint32_t y = 0;
    uint32_t z = 0;
    Declarations declared;
    for (Statement rows =
             select("kernel, block_x, block_y, block_z, max_threads, max_registers", "declarations", "kernel");
         rows.next(kernel_, x, y, z, declared.max_threads, declared.max_registers);) {
      declared.required_block = x ? std::optional(std::array{*x, y, z}) : std::nullopt;
      kernel_of("declarations").listing.declared = declared;
    }
    uint32_t offset = 0;
    for (Statement rows = select("kernel, \"offset\"", "parameters", "kernel, position"); rows.next(kernel_, offset);)
      kernel_of("parameters").listing.declared.parameter_offsets.push_back(offset);
    for (Statement rows = select("kernel, \"offset\"", "spills", "kernel"); rows.next(kernel_, offset);)
      kernel_of("spills").listing.declared.spills.insert(offset);
    uint32_t target = 0;
    for (Statement rows = select("kernel, \"offset\", target", "jumps", "kernel"); rows.next(kernel_, offset, target);)
      kernel_of("jumps").listing.declared.jumps.emplace(offset, target);
  }

  void read_hardware_measurements() {
    uint32_t offset = 0;
    std::string name;
    StallSamples found;
    for (Statement rows = select("kernel, \"offset\", reason, samples, not_issued", "stalls", "kernel");
         rows.next(kernel_, offset, name, found.samples, found.not_issued);) {
      require(std::ranges::binary_search(kernel_of("stalls").listing.instructions, offset, {}, &Instruction::offset),
              "stalls");
      kernel_of("stalls").measured.stalls[offset][name] = found;
    }
    double value = 0;
    for (Statement rows = select("kernel, metric, value", "counters", "kernel"); rows.next(kernel_, name, value);)
      kernel_of("counters").measured.counters[name] = value;
  }

  void read_ranks() {
    RankShare share;
    for (Statement rows = select("kernel, rank, launches, total_ns", "ranks", "kernel, rank");
         rows.next(kernel_, share.rank, share.launches, share.total_ns);)
      kernel_of("ranks").measured.ranks.push_back(share);
  }

  bool has_table(std::string_view name) {
    int found = 0;
    return database_.prepare(fmt::format("SELECT 1 FROM sqlite_master WHERE name = '{}'", name)).next(found);
  }

  void read_atomic_tables() {
    uint32_t offset = 0;
    uint64_t bytes = 0;
    for (Statement rows = select("kernel, \"offset\", bytes", "atomic_tables", "kernel");
         rows.next(kernel_, offset, bytes);) {
      std::map<uint32_t, Access>& accesses = kernel_of("atomic_tables").measured.accesses;
      require(accesses.contains(offset), "atomic_tables");
      accesses[offset].table_bytes = bytes;
    }
  }

  void read_processes() {
    uint32_t process = 0;
    ProcessShare share;
    for (Statement rows = select("kernel, process, launches, total_ns", "processes", "kernel, process");
         rows.next(kernel_, process, share.launches, share.total_ns);)
      kernel_of("processes").measured.processes[process] = share;
  }

  void read_ranges() {
    size_t nest = 0;
    std::string name;
    Range range;
    for (Statement rows = select("kernel, nest, name, launches, total_ns", "ranges", "kernel, nest, depth");
         rows.next(kernel_, nest, name, range.launches, range.total_ns);) {
      std::vector<Range>& ranges = kernel_of("ranges").measured.ranges;
      require(nest <= ranges.size(), "ranges");
      if (nest == ranges.size()) ranges.push_back(range);
      ranges[nest].names.push_back(name);
    }
  }

  void read_slices() {
    Slice slice;
    uint64_t total = 0;
    for (Statement rows = select("kernel, launch, sm", "slices", "kernel, slice");
         rows.next(kernel_, slice.launch, slice.sm);) {
      Kernel& kernel = kernel_of("slices");
      total += kernel.listing.instructions.size();
      if (total > most_slice_counts_) throw Error("its slices come to more than {} counts", most_slice_counts_);
      kernel.measured.slices.push_back(slice);
    }
    for (Kernel& kernel : profile_.kernels) {
      for (Slice& one : kernel.measured.slices) one.counts.resize(kernel.listing.instructions.size());
    }
    size_t index = 0;
    uint32_t offset = 0;
    Counts counts;
    for (Statement rows = select("kernel, slice, \"offset\", warps, lanes, lanes_on", "slice_counts", "kernel");
         rows.next(kernel_, index, offset, counts.warps, counts.lanes, counts.lanes_on);) {
      Kernel& kernel = kernel_of("slice_counts");
      const auto instruction = std::ranges::lower_bound(kernel.listing.instructions, offset, {}, &Instruction::offset);
      require(index < kernel.measured.slices.size() && instruction != kernel.listing.instructions.end(),
              "slice_counts");
      kernel.measured.slices[index].counts[instruction - kernel.listing.instructions.begin()] = counts;
    }
  }

  Database database_;
  uint64_t most_slice_counts_;
  int version_ = 0;
  Profile profile_;
  size_t kernel_ = 0;  // of the row at hand
};

// SQLite reads the missing end of the last page as zeros.
bool is_cut_short(Bytes file) {
  const uint64_t page_size = __builtin_bswap16(read_at<uint16_t>(file, 16));
  return file.size() < page_size * __builtin_bswap32(read_at<uint32_t>(file, 28));
}

}  // namespace

bool is_profile(Bytes file) {
  return as_text(file).starts_with(sqlite_magic) && file.size() >= application_id_offset + sizeof(uint32_t) &&
         __builtin_bswap32(read_at<uint32_t>(file, application_id_offset)) == application_id;
}

Profile read_profile(const Path& path) {
  const MappedFile file(path);
  if (!is_profile(file.bytes())) throw Error("{} is not a warpsight profile", path.string());
  if (is_cut_short(file.bytes())) throw Error("{} is truncated", path.string());
  int version = 0;
  try {
    Reader reader(path, file.bytes().size());
    version = reader.version();
    if (version >= oldest_format_version && version <= format_version) return reader.read();
  } catch (const Error& error) {
    throw Error("{} is corrupt: {}", path.string(), error.what());
  }
  if (version < oldest_format_version)
    throw Error("{} has format version {}, which no release wrote; profile the program again", path.string(), version);
  throw Error("{} has format version {}, and this warpsight reads up to {}; use a newer one", path.string(), version,
              format_version);
}

}  // namespace warpsight::profile
