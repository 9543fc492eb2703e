#include "collect/session/assemble.h"

#include "collect/measure/counters/replays.h"
#include "collect/measure/stalls/stalls.h"
#include "collect/session/classes.h"
#include "collect/session/opencl/results.h"
#include "collect/session/ranks.h"
#include "collect/session/timelines.h"
#include "profile/classes.h"
#include "profile/load/kernels.h"

namespace warpsight::session {
namespace {

// One kernel, which may have been loaded into several contexts and processes.
struct Gathered : KernelRecords {
  profile::Kernel kernel;
  const FunctionRecord* with_code = nullptr;
  std::map<profile::Shape, Samples> shapes;
  std::optional<measure::KernelView> view;  // these two only for users' tools
  measure::ProbeRecords probe_records;
};

device::Arch device_arch(const ProcessRecords& process, const wire::Launch& launch) {
  const auto found = process.devices.find(launch.device);
  return {found == process.devices.end() ? 0 : found->second.sm};
}

profile::Kernel describe(const ProcessRecords& process, const FunctionRecord& record) {
  if (record.opencl) return record.opencl->summary();
  if (record.cubin) return load::describe_kernel(*record.cubin, record.function(), record.cubin->arch());
  const wire::Launch& launch = record.shapes.begin()->second.example;
  profile::Kernel kernel;
  kernel.name = record.name;
  kernel.arch = device_arch(process, launch).name();
  kernel.resources = {launch.registers, launch.static_shared_bytes};
  kernel.id = load::kernel_id(fmt::format("{} {} {}", kernel.name, kernel.arch, launch.registers));
  return kernel;
}

void add_to_ranges(const Samples& samples, const profile::Launches& launches,
                   std::map<std::vector<std::string>, profile::Range>& ranges) {
  for (const auto& [names, tally] : samples.ranges) {
    profile::Range& range = ranges.try_emplace(names, profile::Range{names}).first->second;
    range.launches += tally.launches;
    range.total_ns += tally.estimated_ns(launches);
  }
}

// CUPTI does not time a launch that it replays, so a shape that had no other takes the time from the counters.
void add_replayed_time(const FunctionRecord& record, const profile::Shape& shape, Samples& samples) {
  for (const wire::Metrics& launch : record.metrics) {
    const auto time = std::ranges::find(launch.values, duration_metric, &wire::Metric::name);
    if (time != launch.values.end() && time->value >= 0 && samples.untouched.empty() && samples.probed.empty() &&
        shape == profile::Shape{launch.grid, launch.block, launch.dynamic_shared_bytes})
      samples.probed.add(static_cast<uint64_t>(time->value));
  }
}

void add_launches(Gathered& gathered, profile::Kernel& kernel) {
  Samples all;
  std::map<std::vector<std::string>, profile::Range> ranges;
  for (const auto& [shape, samples] : gathered.shapes) {
    all.add(samples);
    profile::Config& config = kernel.measured.configs.emplace_back(
        config_of(kernel, gathered.limits, shape, samples.example.static_shared_bytes, samples.carveout_bytes));
    config.launches = samples.summary();
    add_to_ranges(samples, config.launches, ranges);
  }
  kernel.measured.launches = all.summary();
  for (const FunctionRecord* record : gathered.counted)
    std::ranges::copy(record->trials, std::back_inserter(kernel.measured.trials));
  for (auto& [names, range] : ranges) kernel.measured.ranges.push_back(std::move(range));
  std::ranges::stable_sort(kernel.measured.ranges, std::greater(), &profile::Range::total_ns);
  std::ranges::stable_sort(kernel.measured.configs, std::greater(), &profile::Config::estimated_total_ns);
}

// For a kernel that has no counts too. A launch that was only replayed has its time in its shape.
void finish_classes(const Gathered& gathered, profile::Kernel& kernel) {
  if (!kernel.is_cuda()) return;
  if (kernel.measured.classes.empty())
    kernel.measured.classes = classify(kernel, gathered.limits, gathered.timed, {}, {}).all;
  for (profile::LaunchClass& one : kernel.measured.classes) {
    const auto config = std::ranges::find(kernel.measured.configs, one.shape, &profile::Config::shape);
    if (one.launches.best_timing() || config == kernel.measured.configs.end() ||
        config->launches.count != one.launches.count)
      continue;
    one.launches = config->launches;
  }
  std::ranges::stable_sort(kernel.measured.classes, std::greater(), &profile::LaunchClass::estimated_total_ns);
}

class Assembler {
 public:
  explicit Assembler(const Assembly& assembly) : assembly_(assembly) {}

  profile::Profile run() {
    for (const ProcessRecords& process : assembly_.timed) add_timed(process);
    for (const ProcessRecords& process : assembly_.counted) add_counted(process);
    for (auto& [id, gathered] : kernels_)
      add_launches(gathered, profile_.kernels.emplace_back(std::move(gathered.kernel)));
    if (profile_.kernels.empty()) return std::move(profile_);
    assembly_.filter.apply(profile_.kernels);
    add_code();
    for (profile::Kernel& kernel : profile_.kernels) finish_classes(kernels_.at(kernel.id), kernel);
    profile::arrange_kernels(profile_.kernels);
    if (std::ranges::any_of(profile_.kernels, profile::launches_kernels)) {
      profile_.note_gap("device-launches",
                        "some kernels launch others from the GPU, which CUPTI does not report: those are missing, and "
                        "so is their time");
    }
    if (assembly_.sampled) add_stalls(*assembly_.sampled);
    if (assembly_.replayed) add_replays(*assembly_.replayed);
    add_timeline();
    for (const ProcessRecords& process : assembly_.timed) add_rank_shares(process, kernels_of(process));
    fold_tools();
    load::add_sources(profile_, assembly_.user_code);
    return std::move(profile_);
  }

 private:
  void add_diagnostics(const ProcessRecords& process) {
    for (const wire::Trouble& trouble : process.troubles) profile_.note_gap(trouble.code, trouble.message);
    for (const wire::Remark& remark : process.remarks) profile_.note(remark.code, remark.message);
    for (const auto& [measurement, failure] : process.denials) {
      // Stalls are asked for by default, on machines that will never allow them too.
      const auto [code, message] = explain_denial(measurement, failure);
      measurement == stalls_name ? profile_.note(code, message) : profile_.note_gap(code, message);
    }
    if (!process.said_goodbye) {
      profile_.note_gap("cut-short",
                        "a process ended abruptly, or outlived the program; its last second of records is missing");
    }
  }

  void add_timed(const ProcessRecords& process) {
    add_diagnostics(process);
    profile::Run& run = profile_.run ? *profile_.run : profile_.run.emplace();
    if (run.job.empty()) run.job = process.job;
    if (process.started && process.started->driver_version != 0)
      std::tie(run.driver_version, run.cupti_version) =
          std::pair(process.started->driver_version, process.started->cupti_version);
    for (const auto& [id, record] : process.functions) {
      if (record.shapes.empty()) continue;
      profile::Kernel kernel = describe(process, record);
      Gathered& gathered = kernels_[kernel.id];
      gathered.kernel = std::move(kernel);
      if (record.cubin || record.opencl) gathered.with_code = &record;
      gathered.timed.push_back(&record);
      for (const auto& [shape, samples] : record.shapes) {
        gathered.shapes[shape].add(samples);
        add_replayed_time(record, shape, gathered.shapes[shape]);
        gathered.limits = device::limits_of(device_arch(process, samples.example));
        const auto used = process.devices.find(samples.example.device);
        if (used == process.devices.end()) continue;
        const wire::Device& gpu = used->second;
        const profile::Device device{gpu.name,
                                     record.opencl ? opencl::device_arch : device::Arch{gpu.sm}.name(),
                                     gpu.multiprocessors,
                                     gpu.clock_khz,
                                     gpu.dram_bytes_per_second,
                                     gpu.l2_bytes};
        if (std::ranges::find(run.devices, device) == run.devices.end()) run.devices.push_back(device);
      }
    }
  }

  void add_counted(const ProcessRecords& process) {
    add_diagnostics(process);
    for (const auto& [id, record] : process.functions) {
      if (record.is_for_timelines || (record.shapes.empty() && !(record.cubin && record.counters))) continue;
      const profile::Kernel kernel = describe(process, record);
      if (const auto gathered = kernels_.find(kernel.id); gathered != kernels_.end()) {
        gathered->second.counted.push_back(&record);
        gathered->second.was_cut_short |= !process.said_goodbye || !process.troubles.empty();
      } else if (assembly_.counted.data() != assembly_.timed.data() &&
                 assembly_.filter.may_accept(kernel.name, kernel.id)) {
        profile_.note("rerun-differs", "the second run launched kernels that the first did not; they are left out");
      }
    }
  }

  void skip_counts(profile::Kernel& kernel, const std::string& reason) const {
    if (assembly_.counted.empty()) return;
    kernel.measured.collected[counts_name] = {"skipped", 0, reason};
    if (assembly_.with_memory) kernel.measured.collected[memory_name] = {"skipped", 0, reason};
  }

  void add_code() {
    if (assembly_.disassembler == nullptr && std::ranges::any_of(profile_.kernels, &profile::Kernel::is_cuda)) {
      profile_.note_gap("no-nvdisasm",
                        fmt::format("times and resources only: {}", sass::Disassembler::missing_message));
    }
    std::vector<load::ListingJob> jobs;
    for (profile::Kernel& kernel : profile_.kernels) {
      const Gathered& gathered = kernels_.at(kernel.id);
      if (!kernel.is_cuda()) {
        add_opencl_results(*gathered.with_code->opencl, gathered.counted, assembly_, kernel, profile_);
      } else if (assembly_.disassembler == nullptr) {
        skip_counts(kernel, "nvdisasm was not found");
      } else if (gathered.with_code != nullptr) {
        jobs.push_back({gathered.with_code->cubin.get(), gathered.with_code->function(), &kernel});
      } else {
        const std::string reason = gathered.counted.empty() ? "" : gathered.counted.front()->why_not_probed;
        skip_counts(kernel, reason.empty() ? "its code is not known" : reason);
      }
    }
    if (assembly_.disassembler == nullptr) return;
    load::add_listings(jobs, *assembly_.disassembler, [&](size_t job, const sass::Program& program) {
      profile::Kernel& kernel = *jobs[job].kernel;
      Gathered& gathered = kernels_.at(kernel.id);
      // One that got no twin has not been planned yet.
      if (!assembly_.tools.empty()) gathered.view.emplace(program, kernel, assembly_.user_code);
      for (const auto& tool : assembly_.tools) tool->plan(*gathered.view, program);
      if (gathered.counted.empty()) {
        return skip_counts(kernel, assembly_.counted.data() != assembly_.timed.data()
                                       ? "the second run did not launch it"
                                       : "its only launch was taken for its timeline; --rerun gives both");
      }
      add_results(gathered, program, {assembly_.with_memory, assembly_.slicing, assembly_.sums_all_classes}, kernel);
      if (gathered.view && kernel.listing.instructions.front().counts)
        gathered.probe_records = read_probe_records(gathered.counted, program);
    });
    for (const load::ListingJob& job : jobs) {
      if (job.failure.empty()) continue;
      skip_counts(*job.kernel, job.failure);
      profile_.note_gap("no-listing", fmt::format("no listing for some kernels: {}", job.failure));
    }
  }

  // The profile's kernel for each of a process's functions that has one.
  std::map<uint32_t, profile::Kernel*> kernels_of(const ProcessRecords& process) {
    std::map<std::string, profile::Kernel*> by_id;
    for (profile::Kernel& kernel : profile_.kernels) by_id[kernel.id] = &kernel;
    std::map<uint32_t, profile::Kernel*> kernels;
    for (const auto& [id, record] : process.functions) {
      if (record.shapes.empty() && !record.cubin) continue;
      if (const auto kernel = by_id.find(describe(process, record).id); kernel != by_id.end())
        kernels[id] = kernel->second;
    }
    return kernels;
  }

  void add_stalls(std::span<const ProcessRecords> processes) {
    const StallFolder folder(processes);
    for (profile::Kernel& kernel : profile_.kernels) {
      if (!kernel.is_cuda()) continue;
      if (kernel.listing.instructions.empty()) {
        kernel.measured.collected[stalls_name] = {"skipped", 0, "it has no listing"};
      } else {
        folder.add_to(kernel, kernels_.at(kernel.id).timed);
      }
    }
  }

  void add_replays(std::span<const ProcessRecords> processes) {
    std::string denial;
    std::map<const profile::Kernel*, std::vector<const FunctionRecord*>> records;
    for (const ProcessRecords& process : processes) {
      add_diagnostics(process);
      for (const auto& [measurement, failure] : process.denials) denial = explain_denial(measurement, failure).message;
      for (const auto& [id, kernel] : kernels_of(process)) records[kernel].push_back(&process.functions.at(id));
    }
    for (profile::Kernel& kernel : profile_.kernels) add_counters(records[&kernel], denial, kernel);
  }

  void add_timeline() {
    TimelineBuilder builder(assembly_.with_warps.value_or(assembly_.timed), profile_);
    for (const ProcessRecords& process : assembly_.with_warps.value_or(assembly_.timed)) {
      add_diagnostics(process);
      builder.add(process, kernels_of(process));
    }
    for (const std::string& file : assembly_.device_marks) builder.add_device_marks(file);
    builder.finish(assembly_.with_warps.has_value(), assembly_.marks);
  }

  void fold_tools() {
    for (const auto& tool : assembly_.tools) {
      for (profile::Kernel& kernel : profile_.kernels) {
        const Gathered& gathered = kernels_.at(kernel.id);
        if (gathered.view) {
          tool->fold(*gathered.view, gathered.probe_records, kernel);
        } else {
          kernel.measured.collected[tool->label()] = {"skipped", 0, "it has no SASS listing"};
        }
      }
      if (!tool->failure().empty()) profile_.note_gap("tool-failed", tool->failure());
    }
  }

  const Assembly& assembly_;
  std::map<std::string, Gathered> kernels_;  // by id
  profile::Profile profile_;
};

}  // namespace

profile::Profile assemble(const Assembly& assembly) { return Assembler(assembly).run(); }

}  // namespace warpsight::session
