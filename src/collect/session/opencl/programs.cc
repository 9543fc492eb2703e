#include "collect/session/opencl/programs.h"

#include <fmt/ranges.h>

#include "base/hash.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/toolkit.h"
#include "collect/session/opencl/translation.h"
#include "collect/wire/codec.h"
#include "profile/load/kernels.h"
#include "profile/load/spirv_listing.h"
#include "target/spirv/twin.h"

namespace warpsight::opencl {
namespace {

// Most kernels have it on Intel's GPUs.
constexpr uint32_t usual_width = 16;

bool has_feature(const wire::OpenClDevice& device, std::string_view name) {
  return contains(" " + device.features + " ", fmt::format(" {} ", name));
}

bool offers_width(const wire::OpenClDevice& device, uint32_t width) {
  return std::ranges::count(device.sub_group_sizes, width) != 0;
}

// A twin keeps the width of the kernel. Only where the results cannot depend on it may the user choose another.
uint32_t choose_width(const spirv::Kernel& code, const wire::OpenClDevice& device, uint32_t as_compiled) {
  if (!has_feature(device, "cl_khr_subgroup_ballot") || !has_feature(device, "cl_khr_subgroup_non_uniform_vote") ||
      !contains(device.il_versions, "SPIR-V_1.3"))
    return 1;
  const spirv::Module& home = *code.routines.front().module;
  if (const auto* required = home.execution_mode(code.entry_point->word(2), spv::ExecutionModeSubgroupSize))
    return required->word(3);
  if (spirv::uses_sub_groups(code)) return std::max(as_compiled, 1U);
  if (const std::string asked = environment_variable("WARPSIGHT_SUB_GROUP_SIZE"); !asked.empty()) {
    const uint32_t width = leading_number(asked).value_or(0);
    if (!offers_width(device, width))
      throw Error("WARPSIGHT_SUB_GROUP_SIZE is '{}', which its device does not offer", asked);
    return width;
  }
  return offers_width(device, as_compiled) || !offers_width(device, usual_width) ? std::max(as_compiled, 1U)
                                                                                 : usual_width;
}

// The twin is not for debugging, and Intel's CPU runtime has no real sub-groups in code that it does not optimize.
std::string twin_options(std::string_view options) {
  std::vector<std::string_view> words = split(options, ' ');
  std::erase_if(words, [](std::string_view word) { return word == "-g" || word == "-cl-opt-disable"; });
  return fmt::format("{}", fmt::join(words, " "));
}

std::string why_device_cannot_count(const wire::OpenClDevice& device) {
  if (!contains(device.il_versions, "SPIR-V")) return "its device does not take SPIR-V";
  if (device.address_bits != 64) return "its device's addresses do not have 64 bits";
  return has_feature(device, "cl_khr_int64_base_atomics") ? "" : "its device has no 64-bit atomics";
}

}  // namespace

void Programs::add(wire::OpenClUnit sent) {
  const uint32_t number = sent.unit;
  Unit& unit = units_[number] = {std::move(sent)};
  if (!unit.sent.is_il && contains(as_text(unit.sent.code), "include")) read(unit);
}

void Programs::read(Unit& unit) {
  if (unit.module || !unit.failure.empty()) return;
  unit.failure = why_device_cannot_count(unit.sent.device);
  if (!unit.failure.empty()) return;
  try {
    if (!unit.sent.is_il) {
      static const std::optional<Translator> translator = Translator::find();
      if (!translator) throw Error("{}", Translator::missing_message);
      const std::string name = fmt::format("program-{}.cl", content_hash(unit.sent.code).substr(0, 6));
      unit.texts[fmt::format("{}/{}", own_files_folder, name)] = as_text(unit.sent.code);
      for (const wire::OpenClHeader& header : unit.sent.headers)
        unit.texts.try_emplace((Path(own_files_folder) / header.name).lexically_normal(), header.text);
      unit.sent.code = translator->translate(unit.sent, name);
    }
    unit.module = std::make_shared<spirv::Module>(std::exchange(unit.sent.code, {}));
  } catch (const std::exception& error) {
    unit.failure = error.what();
  }
}

void Programs::read_code(const wire::OpenClKernel& kernel, KernelRecord& record) {
  if (kernel.units.empty()) throw Error("{}", kernel.why_no_code);
  spirv::Modules modules;
  auto texts = std::make_shared<std::map<std::string, std::string>>();
  for (const uint32_t number : kernel.units) {
    Unit& unit = units_.at(number);
    read(unit);
    if (!unit.module) throw Error("{}", unit.failure);
    modules.push_back(unit.module);
    record.parts_.push_back({{}, twin_options(unit.sent.options), unit.sent.constants});
    texts->insert(unit.texts.begin(), unit.texts.end());
  }
  spirv::Kernel code(std::move(modules), kernel.name);
  const wire::OpenClDevice& device = units_.at(kernel.units.front()).sent.device;
  profile::Kernel listed;
  spirv::add_listing(code, listed);
  profile::Kernel& summary = record.summary_;
  summary.simd_width = choose_width(code, device, kernel.sub_group_size);
  summary.arch = code_arch;
  summary.instruction_count = listed.instruction_count;
  std::string identity = fmt::format("{} {} {}", kernel.name, summary.simd_width, kernel.local_bytes);
  for (const profile::Instruction& instruction : listed.listing.instructions) identity += "\n" + instruction.text;
  summary.id = load::kernel_id(identity);
  record.widths_on_offer_ = device.sub_group_sizes;
  if (spirv::uses_sub_groups(code)) record.width_to_keep_ = kernel.sub_group_size;
  record.texts_ = std::move(texts);
  record.code_ = std::move(code);
}

std::shared_ptr<KernelRecord> Programs::open(const wire::OpenClKernel& kernel) {
  const auto record = std::make_shared<KernelRecord>();
  profile::Kernel& summary = record->summary_;
  summary.name = kernel.name;
  summary.resources.static_shared_bytes = kernel.local_bytes;
  summary.resources.stack_bytes = kernel.private_bytes;
  try {
    read_code(kernel, *record);
  } catch (const Error& error) {
    record->refusal_ = error.what();
    summary.arch = device_arch;
    summary.simd_width = kernel.sub_group_size;
    summary.id = load::kernel_id(fmt::format("{} {} {}", kernel.name, device_arch, kernel.binary_hash));
  }
  return record;
}

Buffer KernelRecord::build(const wire::OpenClTwinRequest& request, uint32_t width) const {
  wire::OpenClJob job{request, parts_, spirv::twin_name, width > 1 ? width : width_to_keep_};
  job.request.environment.clear();
  const bool can_ask = std::ranges::count(widths_on_offer_, job.sub_group_size) != 0;
  for (size_t part = 0;
       Buffer & module : spirv::make_twin(code_.value(), {width > 1, can_ask ? job.sub_group_size : 0}))
    job.parts.at(part++).module = std::move(module);
  wire::Encoder encoder;
  encoder.put(job);
  const TemporaryFolder folder;
  const Path binary = std::filesystem::absolute(folder.path() / "binary");
  const Completed done = run_helper({own_library("opencl_build"), folder.add_file("job", encoder.joined()), binary},
                                    std::chrono::seconds(wire::opencl_build_seconds), request.environment);
  if (done.status == 0) return read_file(binary);
  if (done.status != EXIT_FAILURE)
    throw Error("the driver's compiler crashed on its twin: {}",
                shortened(split(trim(done.errors), '\n').front(), 200));
  throw Error("{}", shortened(split(trim(done.errors), '\n').back(), 300));
}

wire::OpenClTwin KernelRecord::make_twin(const wire::OpenClTwinRequest& request) {
  Buffer binary;
  try {
    binary = build(request, summary_.simd_width);
  } catch (const Error&) {
    if (summary_.simd_width == 1) throw;
    binary = build(request, 1);
    summary_.simd_width = 1;
  }
  const spirv::TableLayout layout(*code_);
  return {std::move(binary),   spirv::twin_name,  spirv::TableLayout::items_per_row,
          layout.packed_words, layout.wide_words, layout.row_words};
}

void KernelRecord::add_code(profile::Kernel& kernel, profile::Profile& profile) const {
  if (!code_) return;
  spirv::add_listing(*code_, kernel);
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    for (const binary::SourceFrame& frame : chain) {
      if (const auto text = texts_->find(frame.file); text != texts_->end()) profile.sources.insert(*text);
    }
  }
}

std::vector<profile::Counts> KernelRecord::fold(const wire::Counters& totals) const {
  const spirv::Kernel& code = code_.value();
  const spirv::TableLayout layout(code);
  if (totals.memory.size() != layout.numbers() * sizeof(uint64_t)) throw Error("its records do not match its code");
  std::vector<profile::Counts> counts;
  uint64_t returned = 0;
  for (const spirv::Step& step : code.steps) {
    const size_t place = layout.place_of[step.block] * sizeof(uint64_t);
    const auto lanes = read_at<uint64_t>(totals.memory, place);
    const uint64_t groups = summary_.simd_width > 1 ? read_at<uint64_t>(totals.memory, place + sizeof lanes) : lanes;
    if (groups > lanes || lanes > groups * summary_.simd_width)
      throw Error("its counts failed their check: {} work-items in {} sub-groups of {}", lanes, groups,
                  summary_.simd_width);
    if (step.routine == 0 && step.instruction->opcode() == spv::OpReturn) returned += lanes;
    counts.push_back({groups, lanes, lanes});
  }
  if (counts.front().lanes != totals.threads || returned != totals.threads) {
    throw Error("its counts failed their check: of {} work-items launched, {} entered and {} returned", totals.threads,
                counts.front().lanes, returned);
  }
  return counts;
}

}  // namespace warpsight::opencl
