#include "profile/database.h"
#include "profile/store.h"
#include "profile/store_classes.h"
#include "profile/store_host.h"
#include "profile/store_reaches.h"
#include "profile/store_timelines.h"
#include "profile/store_tools.h"
#include "profile/store_trials.h"

namespace warpsight::profile {
namespace {

constexpr const char* schema = R"(
CREATE TABLE run(warpsight_version TEXT, complete INTEGER, exit_status INTEGER, driver_version INTEGER,
                 cupti_version INTEGER, dropped_spans INTEGER, job TEXT);
CREATE TABLE arguments(position INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE devices(device INTEGER PRIMARY KEY, name TEXT, arch TEXT, multiprocessors INTEGER, clock_khz INTEGER,
                     dram_bytes_per_second INTEGER, l2_bytes INTEGER);
CREATE TABLE diagnostics(position INTEGER PRIMARY KEY, code TEXT, message TEXT);
CREATE TABLE sources(file TEXT PRIMARY KEY, text TEXT);
CREATE TABLE kernels(kernel INTEGER PRIMARY KEY, id TEXT, name TEXT, display_name TEXT, arch TEXT, registers INTEGER,
                     static_shared_bytes INTEGER, reserved_shared_bytes INTEGER, stack_bytes INTEGER,
                     spill_store_bytes INTEGER, spill_load_bytes INTEGER, instruction_count INTEGER, launches INTEGER,
                     simd_width INTEGER, barriers INTEGER);
CREATE TABLE configs(kernel INTEGER, config INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER,
                     block_y INTEGER, block_z INTEGER, dynamic_shared_bytes INTEGER, launches INTEGER,
                     blocks_per_sm INTEGER, occupancy REAL, limiter TEXT, carveout_bytes INTEGER,
                     PRIMARY KEY(kernel, config));
CREATE TABLE times(kernel INTEGER, config INTEGER, probed INTEGER, launches INTEGER, total_ns INTEGER,
                   median_ns INTEGER, min_ns INTEGER, max_ns INTEGER);
CREATE TABLE collected(kernel INTEGER, measurement TEXT, status TEXT, launches INTEGER, reason TEXT,
                       PRIMARY KEY(kernel, measurement));
CREATE TABLE routines(kernel INTEGER, "offset" INTEGER, name TEXT, PRIMARY KEY(kernel, "offset"));
CREATE TABLE loops(kernel INTEGER, loop INTEGER, header_offset INTEGER, parent INTEGER, timing_dependent INTEGER,
                   PRIMARY KEY(kernel, loop));
CREATE TABLE locations(kernel INTEGER, location INTEGER, depth INTEGER, file TEXT, line INTEGER, function TEXT,
                       PRIMARY KEY(kernel, location, depth)) WITHOUT ROWID;
CREATE TABLE instructions(kernel INTEGER, "offset" INTEGER, text TEXT, opcode_class TEXT, block INTEGER, loop INTEGER,
                          location INTEGER, warps INTEGER, lanes INTEGER, lanes_on INTEGER, control INTEGER,
                          ptx_line INTEGER,
                          PRIMARY KEY(kernel, "offset")) WITHOUT ROWID;
CREATE TABLE branches(kernel INTEGER, "offset" INTEGER, taken INTEGER, divergent INTEGER,
                      PRIMARY KEY(kernel, "offset")) WITHOUT ROWID;
CREATE TABLE work(kernel INTEGER, "offset" INTEGER, unit TEXT, kind TEXT, per_lane INTEGER);
CREATE TABLE accesses(kernel INTEGER, "offset" INTEGER, samples INTEGER, sectors INTEGER, ideal_sectors INTEGER,
                      wavefronts INTEGER, ideal_wavefronts INTEGER, local_sectors INTEGER, ideal_local_sectors INTEGER,
                      lane_stride INTEGER, lanes_per_address REAL, PRIMARY KEY(kernel, "offset")) WITHOUT ROWID;
CREATE TABLE atomic_tables(kernel INTEGER, "offset" INTEGER, bytes INTEGER, PRIMARY KEY(kernel, "offset")) WITHOUT ROWID;
CREATE TABLE ranges(kernel INTEGER, nest INTEGER, depth INTEGER, name TEXT, launches INTEGER, total_ns INTEGER,
                    PRIMARY KEY(kernel, nest, depth)) WITHOUT ROWID;
CREATE TABLE slices(kernel INTEGER, slice INTEGER, launch INTEGER, sm INTEGER, PRIMARY KEY(kernel, slice));
CREATE TABLE slice_counts(kernel INTEGER, slice INTEGER, "offset" INTEGER, warps INTEGER, lanes INTEGER,
                          lanes_on INTEGER, PRIMARY KEY(kernel, slice, "offset")) WITHOUT ROWID;
CREATE TABLE declarations(kernel INTEGER PRIMARY KEY, block_x INTEGER, block_y INTEGER, block_z INTEGER,
                          max_threads INTEGER, max_registers INTEGER);
CREATE TABLE parameters(kernel INTEGER, position INTEGER, "offset" INTEGER,
                        PRIMARY KEY(kernel, position)) WITHOUT ROWID;
CREATE TABLE spills(kernel INTEGER, "offset" INTEGER, PRIMARY KEY(kernel, "offset")) WITHOUT ROWID;
CREATE TABLE jumps(kernel INTEGER, "offset" INTEGER, target INTEGER,
                   PRIMARY KEY(kernel, "offset", target)) WITHOUT ROWID;
CREATE TABLE ranks(kernel INTEGER, rank INTEGER, launches INTEGER, total_ns INTEGER,
                   PRIMARY KEY(kernel, rank)) WITHOUT ROWID;
CREATE TABLE processes(kernel INTEGER, process INTEGER, launches INTEGER, total_ns INTEGER,
                       PRIMARY KEY(kernel, process)) WITHOUT ROWID;
CREATE TABLE ptx(kernel INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE stalls(kernel INTEGER, "offset" INTEGER, reason TEXT, samples INTEGER, not_issued INTEGER,
                    PRIMARY KEY(kernel, "offset", reason)) WITHOUT ROWID;
CREATE TABLE counters(kernel INTEGER, metric TEXT, value REAL, PRIMARY KEY(kernel, metric)) WITHOUT ROWID;
)";

void write_run(Database& database, const Profile& profile) {
  const Run run = profile.run.value_or(Run());
  database.prepare_insert("run").run(WARPSIGHT_VERSION, profile.complete, run.exit_status, run.driver_version,
                                     run.cupti_version, profile.timeline.dropped_spans, run.job);
  const std::optional<int> next_row;
  Statement arguments = database.prepare_insert("arguments");
  for (const std::string& argument : run.command) arguments.run(next_row, argument);
  Statement devices = database.prepare_insert("devices");
  for (const Device& device : run.devices) {
    devices.run(next_row, device.name, device.arch, device.multiprocessors, null_if_zero(device.clock_khz),
                null_if_zero(device.dram_bytes_per_second), null_if_zero(device.l2_bytes));
  }
  Statement diagnostics = database.prepare_insert("diagnostics");
  for (const Diagnostic& diagnostic : profile.diagnostics)
    diagnostics.run(next_row, diagnostic.code, diagnostic.message);
  Statement sources = database.prepare_insert("sources");
  for (const auto& [file, text] : profile.sources) sources.run(file, text);
}

void write_launches(Database& database, size_t index, const Kernel& kernel) {
  Statement times = database.prepare_insert("times");
  const auto write_times = [&](std::optional<size_t> config, const Launches& launches) {
    for (const bool probed : {false, true}) {
      const std::optional<Timing>& time = probed ? launches.probed : launches.untouched;
      if (time)
        times.run(index, config, probed, time->launches, time->total_ns, time->median_ns, time->min_ns, time->max_ns);
    }
  };
  if (kernel.measured.launches) write_times(std::nullopt, *kernel.measured.launches);
  Statement configs = database.prepare_insert("configs");
  for (size_t config = 0; config < kernel.measured.configs.size(); ++config) {
    const auto& [shape, launches, occupancy, carveout_bytes] = kernel.measured.configs[config];
    configs.run(index, config, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0], shape.block[1],
                shape.block[2], shape.dynamic_shared_bytes, launches.count,
                member_of(occupancy, &device::Occupancy::blocks_per_sm),
                member_of(occupancy, &device::Occupancy::theoretical),
                member_of(occupancy, &device::Occupancy::limiter), null_if_zero(carveout_bytes));
    write_times(config, launches);
  }
  Statement ranks = database.prepare_insert("ranks");
  for (const RankShare& share : kernel.measured.ranks) ranks.run(index, share.rank, share.launches, share.total_ns);
  Statement processes = database.prepare_insert("processes");
  for (const auto& [process, share] : kernel.measured.processes)
    processes.run(index, process, share.launches, share.total_ns);
  Statement collected = database.prepare_insert("collected");
  for (const auto& [measurement, collection] : kernel.measured.collected) {
    collected.run(index, measurement, collection.status, collection.launches, collection.reason);
  }
}

void write_code(Database& database, size_t index, const Kernel& kernel) {
  Statement routines = database.prepare_insert("routines");
  for (const auto& [offset, name] : kernel.listing.routines) routines.run(index, offset, name);
  Statement loops = database.prepare_insert("loops");
  for (size_t loop = 0; loop < kernel.listing.loops.size(); ++loop) {
    loops.run(index, loop, kernel.listing.loops[loop].header_offset, kernel.listing.loops[loop].parent,
              kernel.listing.loops[loop].timing_dependent);
  }
  Statement locations = database.prepare_insert("locations");
  for (size_t location = 0; location < kernel.listing.locations.size(); ++location) {
    for (size_t depth = 0; const binary::SourceFrame& frame : kernel.listing.locations[location]) {
      locations.run(index, location, depth++, frame.file, frame.line, frame.function);
    }
  }
  Statement instructions = database.prepare_insert("instructions");
  if (kernel.listing.ptx) database.prepare_insert("ptx").run(index, kernel.listing.ptx->text);
  for (size_t at = 0; const Instruction& one : kernel.listing.instructions) {
    const uint32_t ptx_line =
        kernel.listing.ptx && at < kernel.listing.ptx->lines.size() ? kernel.listing.ptx->lines[at++] : 0;
    instructions.run(index, one.offset, one.text, name_of(one.opcode_class), one.block, one.loop, one.location,
                     member_of(one.counts, &Counts::warps), member_of(one.counts, &Counts::lanes),
                     member_of(one.counts, &Counts::lanes_on), one.control, null_if_zero(ptx_line));
  }
}

void write_declarations(Database& database, size_t index, const Declarations& declared) {
  const auto block = [&](size_t axis) {
    return declared.required_block ? std::optional(declared.required_block->at(axis)) : std::nullopt;
  };
  database.prepare_insert("declarations")
      .run(index, block(0), block(1), block(2), declared.max_threads, declared.max_registers);
  Statement parameters = database.prepare_insert("parameters");
  for (size_t position = 0; const uint32_t offset : declared.parameter_offsets)
    parameters.run(index, position++, offset);
  Statement spills = database.prepare_insert("spills");
  for (const uint32_t offset : declared.spills) spills.run(index, offset);
  Statement jumps = database.prepare_insert("jumps");
  for (const auto& [offset, target] : declared.jumps) jumps.run(index, offset, target);
}

void write_hardware_measurements(Database& database, size_t index, const Kernel& kernel) {
  Statement stalls = database.prepare_insert("stalls");
  for (const auto& [offset, reasons] : kernel.measured.stalls) {
    for (const auto& [reason, found] : reasons) stalls.run(index, offset, reason, found.samples, found.not_issued);
  }
  Statement counters = database.prepare_insert("counters");
  for (const auto& [metric, value] : kernel.measured.counters) counters.run(index, metric, value);
}

void write_measurements(Database& database, size_t index, const Kernel& kernel) {
  Statement branches = database.prepare_insert("branches");
  for (const auto& [offset, branch] : kernel.measured.branches)
    branches.run(index, offset, branch.taken, branch.divergent);
  Statement work = database.prepare_insert("work");
  for (const auto& [offset, each] : kernel.measured.work) work.run(index, offset, each.unit, each.kind, each.per_lane);
  Statement accesses = database.prepare_insert("accesses");
  Statement atomic_tables = database.prepare_insert("atomic_tables");
  for (const auto& [offset, access] : kernel.measured.accesses) {
    const auto& [global, shared, local] = access.traffic;
    accesses.run(index, offset, access.samples, member_of(global, &Traffic::actual), member_of(global, &Traffic::ideal),
                 member_of(shared, &Traffic::actual), member_of(shared, &Traffic::ideal),
                 member_of(local, &Traffic::actual), member_of(local, &Traffic::ideal), access.lane_stride,
                 access.lanes_per_address);
    if (access.table_bytes) atomic_tables.run(index, offset, *access.table_bytes);
  }
  Statement ranges = database.prepare_insert("ranges");
  for (size_t nest = 0; nest < kernel.measured.ranges.size(); ++nest) {
    const Range& range = kernel.measured.ranges[nest];
    for (size_t depth = 0; const std::string& name : range.names)
      ranges.run(index, nest, depth++, name, range.launches, range.total_ns);
  }
  Statement slices = database.prepare_insert("slices");
  Statement slice_counts = database.prepare_insert("slice_counts");
  for (size_t slice = 0; slice < kernel.measured.slices.size(); ++slice) {
    slices.run(index, slice, kernel.measured.slices[slice].launch, kernel.measured.slices[slice].sm);
    for (size_t at = 0; at < kernel.listing.instructions.size(); ++at) {
      const auto& [warps, lanes, lanes_on] = kernel.measured.slices[slice].counts[at];
      if (warps != 0) slice_counts.run(index, slice, kernel.listing.instructions[at].offset, warps, lanes, lanes_on);
    }
  }
}

}  // namespace

void write_profile(const Profile& profile, const Path& path) {
  Database database(path, Database::Access::write);
  // The caller publishes the file only once it is whole, so a journal would protect nothing.
  database.execute(
      fmt::format("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; PRAGMA application_id = {}; "
                  "PRAGMA user_version = {}; {}",
                  application_id, format_version, schema));
  write_run(database, profile);
  Statement kernels = database.prepare_insert("kernels");
  for (size_t index = 0; index < profile.kernels.size(); ++index) {
    const Kernel& kernel = profile.kernels[index];
    const binary::Resources& has = kernel.resources;
    kernels.run(index, kernel.id, kernel.name, kernel.display_name, kernel.arch, has.registers, has.static_shared_bytes,
                has.reserved_shared_bytes, has.stack_bytes, has.spill_store_bytes, has.spill_load_bytes,
                kernel.instruction_count, member_of(kernel.measured.launches, &Launches::count), kernel.simd_width,
                has.barriers);
    write_launches(database, index, kernel);
    write_code(database, index, kernel);
    write_declarations(database, index, kernel.listing.declared);
    write_measurements(database, index, kernel);
    write_hardware_measurements(database, index, kernel);
  }
  write_classes(database, profile);
  write_reaches(database, profile);
  write_trials(database, profile);
  write_timelines(database, profile);
  write_host(database, profile);
  write_tool_reports(database, profile);
  database.execute("COMMIT");
}

}  // namespace warpsight::profile
