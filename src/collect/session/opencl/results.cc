#include "collect/session/opencl/results.h"

#include "base/search_path.h"
#include "base/toolkit.h"

namespace warpsight::session {
namespace {

wire::Counters difference_of(wire::Counters after, const wire::Counters& before) {
  after.threads -= before.threads;
  for (size_t at = 0; at < before.memory.size(); at += sizeof(uint64_t))
    write_at(after.memory, at, read_at<uint64_t>(after.memory, at) - read_at<uint64_t>(before.memory, at));
  return after;
}

void add_launch_slices(const FunctionRecord& record, uint64_t earlier_launches, profile::Kernel& kernel) {
  wire::Counters before;
  for (const PackedCounters& packed : record.after_each_launch) {
    if (kernel.measured.slices.size() * kernel.listing.instructions.size() >= Slicing::most_counts) return;
    wire::Counters after = packed.unpacked();
    kernel.measured.slices.push_back(
        {earlier_launches + after.launches, std::nullopt, record.opencl->fold(difference_of(after, before))});
    before = std::move(after);
  }
}

// A kernel's numbers are all right or not there, so one failed check drops them all.
profile::Collection add_opencl_counts(std::span<const FunctionRecord* const> counted, profile::Kernel& kernel) {
  profile::Collection collection{"exact"};
  std::vector<profile::Counts> totals(kernel.listing.instructions.size());
  try {
    for (const FunctionRecord* record : counted) {
      if (!record->why_not_probed.empty()) collection.reason = record->why_not_probed;
      if (!record->counters) continue;
      kernel.simd_width = std::min(kernel.simd_width, record->opencl->summary().simd_width);
      for (size_t index = 0; const profile::Counts& counts : record->opencl->fold(record->counters->unpacked()))
        totals.at(index++) += counts;
      add_launch_slices(*record, collection.launches, kernel);
      collection.launches += record->counters->launches;
    }
  } catch (const Error& error) {
    kernel.measured.slices.clear();
    return {"skipped", 0, error.what()};
  }
  if (counted.empty()) return {"skipped", 0, "the second run did not launch it"};
  if (collection.launches == 0)
    return {"skipped", 0, collection.reason.empty() ? "it had not ended when the program did" : collection.reason};
  for (size_t index = 0; index < totals.size(); ++index) kernel.listing.instructions[index].counts = totals[index];
  if (!collection.reason.empty()) collection.reason = "some launches could not be counted: " + collection.reason;
  return collection;
}

}  // namespace

std::vector<std::string> opencl_environment() {
  const std::string layer = own_library("libwarpsight_opencl_layer.so");
  const std::string others = environment_variable("OPENCL_LAYERS");
  if (!std::filesystem::exists(layer) || contains(others, layer)) return {};
  // The first is nearest to the driver, so the user's own layers never see a twin.
  return {fmt::format("OPENCL_LAYERS={}{}{}", layer, others.empty() ? "" : ":", others)};
}

std::string hint_for_unseen_launches(const std::string& program) {
  try {
    const MappedFile file(contains(program, "/") ? Path(program) : find_on_path(program, "").value_or(program));
    if (contains(as_text(file.bytes()), "libsycl.so"))
      return "; a SYCL program is seen only on its OpenCL back end, not on Level Zero: set "
             "ONEAPI_DEVICE_SELECTOR='opencl:*'";
    if (!contains(as_text(file.bytes()), "libOpenCL.so")) return "";
    return opencl_environment().empty()
               ? "; this warpsight was built without the OpenCL headers, so it has no layer for OpenCL"
               : "; OpenCL is seen only through a loader with layers, such as ocl-icd 2.3";
  } catch (const Error&) {
    return "";
  }
}

void add_opencl_results(const opencl::KernelRecord& code, std::span<const FunctionRecord* const> counted,
                        const Assembly& assembly, profile::Kernel& kernel, profile::Profile& profile) {
  code.add_code(kernel, profile);
  if (!kernel.listing.instructions.empty()) {
    profile.note(
        "spirv-counts",
        "the listings and counts of OpenCL kernels are of SPIR-V, which the driver compiles further, and not of "
        "the device's own instructions; a warp is a sub-group, and a lane a work-item");
  }
  if (!assembly.counted.empty()) {
    kernel.measured.collected[counts_name] =
        code.refusal().empty() ? add_opencl_counts(counted, kernel) : profile::Collection{"skipped", 0, code.refusal()};
  }
  if (!kernel.listing.is_counted()) return kernel.measured.work.clear();
  if (kernel.simd_width == 1) {
    profile.note("no-sub-groups",
                 "where a driver cannot count sub-groups, each work-item is counted as one of its own, and lane use is "
                 "not known");
  }
  if (assembly.with_memory)
    kernel.measured.collected[memory_name] = {"skipped", 0, "addresses are sampled only in CUDA kernels"};
  if (assembly.slicing.per_sm)
    kernel.measured.collected["per_sm"] = {"skipped", 0, "OpenCL does not say where a work-group runs"};
  if (assembly.slicing.per_launch) kernel.measured.collected["per_launch"] = {"exact", kernel.measured.slices.size()};
}

}  // namespace warpsight::session
