#include "collect/session/process_records.h"

#include <algorithm>
#include <set>

#include "profile/load/kernels.h"
#include "target/nvidia/binary/kernel_code.h"

namespace warpsight::session {
namespace {

// By its opcode, since times are taken in long before anything is disassembled. It is griddepcontrol.wait.
bool has_dependency_wait(const FunctionRecord& record) {
  constexpr uint16_t acqbulk = 0x82e;
  if (!record.cubin || record.cubin->arch().sm < 90) return false;
  for (const binary::Function& function : binary::reachable_functions(*record.cubin, record.function())) {
    const Bytes code = record.cubin->code(function);
    for (size_t at = 0; at + binary::instruction_bytes <= code.size(); at += binary::instruction_bytes) {
      if ((read_at<uint16_t>(code, at) & 0xfff) == acqbulk) return true;
    }
  }
  return false;
}

}  // namespace

void Samples::add(const Samples& more) {
  launches += more.launches;
  untouched.add(more.untouched);
  probed.add(more.probed);
  example = more.example;
  carveout_bytes = more.carveout_bytes;
  sampled_launches += more.sampled_launches;
  for (const auto& [names, tally] : more.ranges) {
    RangeTally& own = ranges[names];
    own.launches += tally.launches;
    std::ranges::transform(own.timed, tally.timed, own.timed.begin(), std::plus());
    std::ranges::transform(own.total_ns, tally.total_ns, own.total_ns.begin(), std::plus());
  }
}

void ProcessRecords::take(wire::Message message) {
  std::visit(
      [this](auto& body) {
        // Questions and answers leave nothing to keep.
        if constexpr (requires { this->on(body); }) on(body);
      },
      message);
}

FunctionRecord& ProcessRecords::function(uint32_t id) {
  const auto found = functions.find(id);
  if (found == functions.end()) throw Error("a record names a function that was never announced");
  return found->second;
}

void ProcessRecords::on(wire::ModuleLoaded& message) {
  try {
    modules_[message.module] = {std::make_shared<binary::Cubin>(std::move(message.cubin)), message.context};
    modules_[message.module].checksum = message.checksum;
  } catch (const Error& error) {
    troubles.push_back(
        {"unreadable-module", fmt::format("the program loaded a module that cannot be read: {}", error.what())});
  }
}

void ProcessRecords::on(wire::ModuleHandle& message) {
  if (const auto found = modules_.find(message.module); found != modules_.end()) found->second.handle = message.handle;
}

// It is kept, since the records of a graph's kernels can come after the unloading.
void ProcessRecords::on(wire::ModuleUnloaded& message) {
  if (const auto found = modules_.find(message.module); found != modules_.end()) found->second.loaded = false;
}

std::vector<uint32_t> ProcessRecords::candidates_for(const wire::FunctionSeen& seen) const {
  std::vector<uint32_t> candidates;
  for (const auto& [id, module] : modules_) {
    const bool is_its_handle = module.handle != 0 && module.handle == seen.module_handle;
    if (!module.loaded || module.context != seen.context || (module.handle != 0 && !is_its_handle)) continue;
    if (module.cubin->find_kernel(seen.name) == nullptr) continue;
    if (is_its_handle) return {id};
    candidates.insert(candidates.begin(), id);  // the newest first
  }
  if (candidates.size() == 1) return candidates;
  std::erase_if(candidates, [&](uint32_t id) {
    const binary::Cubin& cubin = *modules_.at(id).cubin;
    const auto kernels = std::ranges::count_if(cubin.functions(), &binary::Function::is_kernel);
    return cubin.resources(*cubin.find_kernel(seen.name)).registers != seen.registers ||
           (seen.kernels_in_module != 0 && kernels != seen.kernels_in_module);
  });
  return candidates;
}

void ProcessRecords::on(wire::FunctionSeen& message) {
  FunctionRecord& record = functions[message.function] = {message.name};
  record.is_for_timelines = message.is_for_timelines;
  record.images = images_;
  const std::vector<uint32_t> candidates = candidates_for(message);
  const auto image_of = [&](uint32_t id) { return modules_.at(id).cubin->elf().image(); };
  if (candidates.empty()) {
    record.why_not_probed = code_not_shown;
  } else if (!std::ranges::all_of(
                 candidates, [&](uint32_t id) { return std::ranges::equal(image_of(id), image_of(candidates[0])); })) {
    record.why_not_probed = "several modules have a kernel of this name, and it is not known which this is";
  } else {
    record.module = candidates[0];
    record.cubin = modules_.at(record.module).cubin;
    record.checksum = modules_.at(record.module).checksum;
    modules_.at(record.module).handle = message.module_handle;
    record.waits_for_earlier_kernel = has_dependency_wait(record);
  }
}

void ProcessRecords::on(wire::Refinement& message) {
  const FunctionRecord& first = function(message.of);
  functions[message.function] = {.name = first.name,
                                 .cubin = first.cubin,
                                 .module = first.module,
                                 .waits_for_earlier_kernel = first.waits_for_earlier_kernel,
                                 .checksum = first.checksum,
                                 .is_chosen = first.is_chosen,
                                 .images = first.images};
}

void ProcessRecords::on(wire::UnannouncedFunction& message) {
  FunctionRecord record{message.name};
  record.why_not_probed = std::move(message.why_not_probed);
  // A kernel that has been launched is more likely to be meant than one that is merely loaded.
  std::vector<std::shared_ptr<const binary::Cubin>> homes;
  for (const auto& [id, other] : functions) {
    if (other.cubin && other.name == record.name) homes.push_back(other.cubin);
  }
  const bool was_seen = !homes.empty();
  for (const auto& [id, module] : modules_) {
    if (!was_seen && module.cubin->find_kernel(record.name) != nullptr) homes.push_back(module.cubin);
  }
  std::set<std::string> bodies;
  for (const auto& home : homes)
    bodies.insert(load::describe_kernel(*home, *home->find_kernel(record.name), home->arch()).id);
  if (bodies.size() == 1) record.cubin = homes.front();
  for (const auto& [id, module] : modules_) {
    if (module.cubin == record.cubin) record.checksum = module.checksum;
  }
  record.waits_for_earlier_kernel = has_dependency_wait(record);
  functions[message.function] = std::move(record);
}

// A dependent launch starts while the kernel before it runs, and waits. That time is the other kernel's.
void ProcessRecords::leave_out_wait(const FunctionRecord& record, PlacedLaunch& launch) {
  if (launch.start_ns == 0) return;
  const auto [start_ns, end_ns] =
      std::exchange(latest_in_stream_[{launch.device, launch.detail.stream}], {launch.start_ns, launch.end_ns});
  if (record.waits_for_earlier_kernel && launch.start_ns >= start_ns && launch.end_ns > end_ns)
    launch.start_ns = std::max(launch.start_ns, end_ns);
}

void ProcessRecords::on(wire::Launches& message) {
  message.kinds.resize(message.launches.size());
  message.details.resize(message.launches.size());
  message.origins.resize(message.launches.size());
  for (size_t index = 0; index < message.launches.size(); ++index) {
    PlacedLaunch launch{message.launches[index], message.details[index], message.origins[index]};
    FunctionRecord& record = function(launch.function);
    leave_out_wait(record, launch);
    const bool is_timed = launch.start_ns != 0 && launch.end_ns >= launch.start_ns;
    if (!record.opencl) {
      record.history.add(launch, message.kinds[index],
                         is_timed ? std::optional(launch.end_ns - launch.start_ns) : std::nullopt,
                         launch.detail.sampled, launches_kept_in_order);
    }
    Samples& samples = record.shapes[{launch.grid, launch.block, launch.dynamic_shared_bytes}];
    samples.sampled_launches += launch.detail.sampled ? 1 : 0;
    const bool has_timeline = record.is_for_timelines && launch.probed;
    if (has_timeline) record.timeline_launches.push_back(launch);
    ++samples.launches;
    samples.example = launch;
    if (!launch.probed || samples.carveout_bytes == 0) samples.carveout_bytes = message.kinds[index].carveout_bytes;
    RangeTally outside;
    RangeTally& range = launch.nest != 0 ? samples.ranges[nests_.at(launch.nest)] : outside;
    for (RangeTally* tally : {&range, &samples.callers[launch.origin.caller]}) {
      ++tally->launches;
      tally->timed.at(launch.probed ? 1 : 0) += is_timed ? 1 : 0;
      tally->total_ns.at(launch.probed ? 1 : 0) += is_timed ? launch.end_ns - launch.start_ns : 0;
    }
    if (!is_timed) continue;
    if (launches.size() < wire::most_spans || has_timeline) {
      launches.push_back(launch);
    } else {
      ++dropped_spans;
    }
    (launch.probed ? samples.probed : samples.untouched).add(launch.end_ns - launch.start_ns);
    if (!launch.probed && samples.launches <= launches_kept_in_order)
      samples.untouched_in_order.push_back(launch.end_ns - launch.start_ns);
  }
}

// A program may make an object for each frame, and gets the same few handles again.
void ProcessRecords::on(wire::Image& message) {
  const auto kind_of = [](const wire::Image& one) { return std::tuple(one.handle, one.is_surface, one.texel_bytes); };
  const auto place = std::ranges::lower_bound(*images_, kind_of(message), {}, kind_of);
  if (place == images_->end() || kind_of(*place) != kind_of(message)) return void(images_->insert(place, message));
  place->bytes = std::max(place->bytes, message.bytes);
}

void ProcessRecords::on(wire::Spans& message) {
  message.origins.resize(message.copies.size());
  for (size_t index = 0; index < message.copies.size(); ++index)
    copies.emplace_back(message.copies[index], message.origins[index]);
  for (const profile::Call& call : message.calls) {
    if (call.kind <= profile::CallKind::timed && call.start_ns <= call.end_ns) calls.push_back(call);
  }
  std::ranges::move(message.ranges, std::back_inserter(ranges));
  dropped_spans += message.dropped;
}

void ProcessRecords::on(wire::CallerSeen& message) {
  for (const uint32_t stack : {message.python, message.forward, message.native}) {
    if (stack != 0 && !stacks.contains(stack)) throw Error("a record names a stack that was never sent");
  }
  callers[message.caller] = message;
}

// Each reason comes twice: with all of its samples, and with those in which the scheduler issued nothing.
void ProcessRecords::on(wire::Stalls& message) {
  constexpr std::string_view prefix = "smsp__pcsamp_warps_issue_stalled_";
  constexpr std::string_view suffix = "_not_issued";
  for (const wire::Stalls::Function& sampled : message.functions) {
    std::map<uint32_t, profile::Stalls>& by_offset = stalls[{sampled.module_checksum, sampled.name}];
    for (const auto& [offset, number, samples] : sampled.rows) {
      std::string_view reason = message.reasons.at(number);
      if (!reason.starts_with(prefix)) continue;
      const bool not_issued = reason.ends_with(suffix);
      reason.remove_prefix(prefix.size());
      reason.remove_suffix(not_issued ? std::min(suffix.size(), reason.size()) : 0);
      profile::StallSamples& found = by_offset[offset][std::string(reason)];
      (not_issued ? found.not_issued : found.samples) += samples;
    }
  }
}

void ProcessRecords::on(wire::Counters& message) {
  FunctionRecord& record = function(message.function);
  record.counters = packer_.pack(std::move(message));
}

void ProcessRecords::on(wire::LaunchCounters& message) {
  FunctionRecord& record = function(message.counters.function);
  record.after_each_launch.push_back(packer_.pack(std::move(message.counters)));
}

void ProcessRecords::on(wire::Reading& message) {
  FunctionRecord& record = function(message.counters.function);
  if (!message.counters.memory.empty()) on(message.counters);
  if (!record.counters) throw Error("a reading repeats counters that were not sent");
  record.readings.push_back(*record.counters);
}

void ProcessRecords::on(wire::Echo& message) {
  FunctionRecord& record = function(message.counters.function);
  record.echoes.push_back({message.shape, message.series, message.launch_ns, message.is_of_all_in_series,
                           packer_.pack(std::move(message.counters))});
}

}  // namespace warpsight::session
