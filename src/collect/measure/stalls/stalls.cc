#include "collect/measure/stalls/stalls.h"

#include "base/text.h"
#include "profile/classes.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::session {
namespace {

constexpr uint64_t surely_sampled_ns = 1'000'000;

uint64_t sampled_launches(const FunctionRecord& record) {
  uint64_t launches = 0;
  for (const auto& [shape, samples] : record.shapes) launches += samples.sampled_launches;
  return launches;
}

void add_stalls(const profile::Stalls& more, profile::Stalls& stalls) {
  for (const auto& [reason, found] : more) {
    stalls[reason].samples += found.samples;
    stalls[reason].not_issued += found.not_issued;
  }
}

void add_at(uint64_t offset, profile::Stalls found, profile::Kernel& kernel) {
  const size_t index = offset / binary::instruction_bytes;
  if (index >= kernel.listing.instructions.size()) return;
  // A warp that has exited, and waits for its stores, is found at the next instruction, which it never runs.
  if (index != 0 && found.contains("drain") &&
      sass::parse(kernel.listing.instructions[index - 1].text).is(sass::Op::EXIT)) {
    add_stalls({*found.find("drain")}, kernel.measured.stalls[kernel.listing.instructions[index - 1].offset]);
    found.erase("drain");
  }
  // A dependent launch's wait for the kernel before it is left out of its time too.
  const auto is_dependency_wait = [&](size_t at) {
    return sass::parse(kernel.listing.instructions[at].text).is(sass::Op::ACQBULK);
  };
  if (is_dependency_wait(index) || (index != 0 && is_dependency_wait(index - 1))) return;
  if (!found.empty()) add_stalls(found, kernel.measured.stalls[kernel.listing.instructions[index].offset]);
}

}  // namespace

std::string remedy_for_denial(std::string_view failure) {
  if (contains(failure, "VIRTUALIZED"))
    return "The hypervisor's administrator can allow profiling on this virtual GPU.";
  if (contains(failure, "PRIVILEGES"))
    return "An administrator grants it with the driver option NVreg_RestrictProfilingToAdminUsers=0.";
  if (contains(failure, "BUSY")) return "If the other is DCGM, 'dcgmi profile --pause' frees them.";
  return "";
}

profile::Diagnostic explain_denial(std::string_view measurement, std::string_view failure) {
  const auto diagnostic = [&](std::string_view code, std::string_view cause) {
    return profile::Diagnostic{
        fmt::format("{}-{}", measurement, code),
        std::string(trim(fmt::format("no {}: {}. {}", measurement, cause, remedy_for_denial(failure))))};
  };
  if (contains(failure, "PRIVILEGES"))
    return diagnostic("forbidden", "this user has no permission to read the GPU's counters");
  if (contains(failure, "BUSY")) return diagnostic("busy", "the GPU's counters are busy with another program");
  return diagnostic("unavailable", failure);
}

StallFolder::StallFolder(std::span<const ProcessRecords> processes) {
  for (const ProcessRecords& process : processes) {
    for (const wire::Denied& denied : process.denials) {
      if (denied.measurement == stalls_name) denial_ = explain_denial(stalls_name, denied.failure).message;
    }
    for (const auto& [function, by_offset] : process.stalls) {
      for (const auto& [offset, found] : by_offset) add_stalls(found, samples_[function][offset]);
    }
    for (const auto& [id, record] : process.functions) {
      if (!record.cubin || sampled_launches(record) == 0) continue;
      for (const binary::Function& function : binary::reachable_functions(*record.cubin, record.function()))
        callers_[{record.checksum, std::string(function.name)}].insert(record.name);
    }
  }
}

void StallFolder::add_to(profile::Kernel& kernel, std::span<const FunctionRecord* const> records) const {
  profile::Collection collection{"sampled"};
  std::set<uint64_t> modules;
  for (const FunctionRecord* record : records) {
    collection.launches += sampled_launches(*record);
    if (!record->cubin || sampled_launches(*record) == 0 || !modules.insert(record->checksum).second) continue;
    for (const binary::CodePart& part : binary::read_kernel_code(*record->cubin, record->function()).parts) {
      const auto callers = callers_.find({record->checksum, std::string(part.function.name)});
      if (callers != callers_.end() && callers->second.size() > 1) {
        collection.reason = "without the separately compiled functions that other kernels call too";
        continue;
      }
      // A function inside another's section has a symbol of its own.
      for (const binary::Symbol& symbol : record->cubin->symbols()) {
        if (symbol.section != part.function.section || symbol.type() != STT_FUNC) continue;
        const auto sampled = samples_.find({record->checksum, std::string(symbol.name)});
        if (sampled == samples_.end()) continue;
        for (const auto& [offset, found] : sampled->second)
          add_at(part.base + symbol.entry.st_value + offset, found, kernel);
      }
    }
  }
  if (kernel.measured.stalls.empty()) {
    std::string reason = "it ran too briefly to be sampled; a shorter --stall-period takes more samples";
    if (kernel.measured.launches && kernel.measured.launches->untouched &&
        kernel.measured.launches->untouched->total_ns > surely_sampled_ns)
      reason = "CUPTI gave no samples of it; a shorter --stall-period takes more";
    if (collection.launches == 0) reason = "no launch of it was sampled";
    if (kernel.measured.launches && !kernel.measured.launches->untouched)
      reason = "only untouched launches are sampled, and it had none; --rerun gives them";
    collection = {"skipped", 0, denial_.empty() ? reason : denial_};
  } else if (!kernel.measured.classes.empty() && !profile::has_most_stalls(kernel, kernel.measured.classes.front())) {
    collection.reason = "of several kinds of launch together, so they are not used for its findings";
  }
  kernel.measured.collected[stalls_name] = collection;
}

}  // namespace warpsight::session
