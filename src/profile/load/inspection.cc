// Two passes keep memory small. The first reads every module for its resources and lets it go; the second reads
// again only the modules whose kernels are to be listed. Between them, PTX is compiled where its kernels are wanted.
#include "profile/load/inspection.h"

#include <fmt/ranges.h>

#include <deque>
#include <set>
#include <unordered_map>

#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "profile/load/kernels.h"
#include "target/nvidia/binary/containers.h"
#include "target/nvidia/binary/ptx.h"

namespace warpsight::load {
namespace {

using binary::Module;

// Each thread holds a whole module, and some are near 100 MB.
constexpr size_t most_reading_threads = 8;
// Enough to make up for starting nvdisasm, and few enough to keep memory small and the bar moving.
constexpr uint64_t batch_instructions_per_core = 200'000;
constexpr uint64_t most_batch_instructions = 1'500'000;
constexpr uint64_t most_listed_instructions = 30'000'000;
constexpr uint64_t instructions_of_long_work = 100'000;
// Each is about a minute of ptxas.
constexpr size_t most_compiled_modules = 1000;
constexpr uint64_t most_compiled_megabytes = 64;

struct Unit {
  const MappedFile* file;
  std::string origin;
  Module module;
  std::optional<device::Arch> compile_for;  // for PTX that stands in for missing machine code
  uint64_t ptx_bytes = 0;
  Buffer compiled;
  std::vector<profile::Kernel> kernels;
  std::optional<profile::PtxModule> ptx;
  std::string failure;
};

class Inspector {
 public:
  explicit Inspector(const Inspection& request) : request_(request) {}

  profile::Profile run() {
    for (const Path& path : request_.files) add_file(path);
    parallel_for(
        units_.size(), [&](size_t index) { read(units_[index]); }, std::min(usable_cores(), most_reading_threads));
    const bool keeps_newest = request_.architectures.empty() && request_.newest_only;
    compile(ptx_within_limits(ptx_to_compile(keeps_newest && profile_.kernels.empty())));
    gather();
    request_.filter.apply(profile_.kernels);
    if (keeps_newest && std::ranges::all_of(profile_.kernels, &profile::Kernel::is_cuda)) keep_newest();
    profile::arrange_kernels(profile_.kernels);
    if (request_.listings != 0) list_kernels();
    return std::move(profile_);
  }

 private:
  void add_file(const Path& path) {
    const MappedFile& file = files_.emplace_back(path);
    std::vector<Module> modules;
    const auto add_intel = [&] {
      xe::add_kernels(path, file.bytes(), request_.intel, request_.listings != 0, profile_);
    };
    if (xe::is_intel_input(path, file.bytes())) return add_intel();
    try {
      modules = binary::find_modules(file.bytes());
    } catch (const Error& error) {
      throw Error("{}: {}", path.string(), error.what());
    }
    if (modules.empty() && xe::holds_zebins(file.bytes())) return add_intel();
    if (!modules.empty() && request_.architectures.empty() && !request_.intel.targets.empty())
      throw Error("--arch takes a name such as sm_90 or sm_90a, not '{}'", request_.intel.targets.front());
    file.release(file.bytes());
    if (modules.empty()) throw Error("{} holds no CUDA code", path.string());
    const size_t first = units_.size();
    for (Module& module : modules) {
      std::string origin = module.member.empty() ? path.string() : fmt::format("{}({})", path.string(), module.member);
      units_.push_back({&file, std::move(origin), std::move(module)});
    }
    choose_ptx_to_compile(first);
  }

  // The driver compiles PTX where a source file has no machine code at all, or the file none for the GPU at hand.
  void choose_ptx_to_compile(size_t first) {
    std::set<size_t> groups_with_code;
    std::set<uint32_t> built_for;
    std::map<size_t, std::vector<size_t>> ptx_of_group;
    for (size_t index = first; index < units_.size(); ++index) {
      const Module& module = units_[index].module;
      if (module.kind == Module::Kind::ptx) ptx_of_group[module.group].push_back(index);
      if (module.kind != Module::Kind::cubin) continue;
      groups_with_code.insert(module.group);
      built_for.insert(module.arch.value_or(device::Arch()).sm);
    }
    for (const auto& [group, members] : ptx_of_group) {
      const bool has_code = groups_with_code.contains(group);
      for (const size_t index : members) {
        if (request_.architectures.empty() && !has_code) units_[index].compile_for = units_[index].module.arch;
      }
      for (const device::Arch wanted : request_.architectures) {
        if (!has_code || !built_for.contains(wanted.sm)) add_compilation(members, wanted);
      }
    }
  }

  void add_compilation(const std::vector<size_t>& candidates, device::Arch wanted) {
    std::pair<device::Arch, size_t> newest;
    for (const size_t index : candidates) {
      const device::Arch arch = units_[index].module.arch.value_or(device::Arch());
      if (arch.suffix == 0 ? arch.sm <= wanted.sm : arch.sm == wanted.sm) newest = std::max(newest, {arch, index});
    }
    if (newest.first.sm == 0) return;
    if (units_[newest.second].compile_for) units_.push_back(units_[std::exchange(newest.second, units_.size())]);
    units_[newest.second].compile_for = newest.first.suffix == 0 ? wanted : newest.first;
  }

  static binary::Cubin open(const Unit& unit) {
    binary::Cubin cubin(unit.compile_for ? unit.compiled : unit.module.unpack());
    unit.file->release(unit.module.stored);
    return cubin;
  }

  void add_kernels(Unit& unit) const {
    const binary::Cubin cubin = open(unit);
    const device::Arch arch = unit.compile_for.value_or(unit.module.arch.value_or(cubin.arch()));
    unit.module.arch = unit.compile_for ? unit.module.arch : arch;
    for (const binary::Function& function : cubin.functions()) {
      if (!function.is_kernel || !request_.wants(arch)) continue;
      profile::Kernel& kernel = unit.kernels.emplace_back(describe_kernel(cubin, function, arch));
      kernel.origin = unit.origin;
      kernel.compiled_from_ptx = unit.compile_for.has_value();
    }
  }

  void read(Unit& unit) const {
    try {
      if (unit.module.kind == Module::Kind::ptx) {
        const Buffer text = unit.module.unpack();
        unit.file->release(unit.module.stored);
        unit.ptx_bytes = text.size();
        unit.ptx = {unit.origin, "compute_" + unit.module.arch.value_or(device::Arch()).name().substr(3),
                    binary::ptx_kernel_names(as_text(text))};
      } else if (unit.module.kind == Module::Kind::cubin && (!unit.module.arch || request_.wants(*unit.module.arch))) {
        add_kernels(unit);
      }
    } catch (const Error& error) {
      unit.failure = fmt::format("{}: {}", unit.origin, error.what());
    }
  }

  // 0 if no machine code has a kernel that was asked for.
  uint32_t newest_machine_code() const {
    const auto is_wanted = [&](const profile::Kernel& one) { return request_.filter.may_accept(one.name, one.id); };
    uint32_t newest = 0;
    for (const Unit& unit : units_) {
      const uint32_t sm = unit.module.arch.value_or(device::Arch()).sm;
      if (sm > newest && std::ranges::any_of(unit.kernels, is_wanted)) newest = sm;
    }
    return newest;
  }

  // Kernels that keep_newest() will drop need only their names.
  std::vector<Unit*> ptx_to_compile(bool keeps_newest) {
    const uint32_t oldest_kept = keeps_newest ? newest_machine_code() : 0;
    std::vector<Unit*> wanted;
    for (Unit& unit : units_) {
      if (!unit.compile_for || !unit.ptx || unit.ptx->kernels.empty()) continue;
      if (unit.compile_for->sm >= oldest_kept) {
        wanted.push_back(&unit);
        continue;
      }
      const std::string arch = unit.compile_for->name();
      for (const std::string& name : unit.ptx->kernels)
        unit.kernels.push_back({.id = kernel_id(name + arch), .name = name, .arch = arch});
    }
    return wanted;
  }

  // Empty if there is none. One module cannot be narrowed, so it is never too much.
  static std::string excess_of_ptx(const std::vector<Unit*>& units) {
    uint64_t bytes = 0;
    for (const Unit* unit : units) bytes += unit->ptx_bytes;
    const uint64_t megabytes = bytes / 1'000'000;
    if (units.size() < 2 || (units.size() <= most_compiled_modules && megabytes <= most_compiled_megabytes)) return "";
    return fmt::format(
        "{} modules, of {} MB, have only PTX, and the limit for one run is {} or {} MB; choose among them with "
        "--kernel",
        units.size(), megabytes, most_compiled_modules, most_compiled_megabytes);
  }

  std::vector<Unit*> ptx_within_limits(std::vector<Unit*> units) {
    const std::string excess_of_all = excess_of_ptx(units);
    if (excess_of_all.empty()) return units;
    std::erase_if(units, [&](const Unit* unit) {
      return std::ranges::none_of(unit->ptx->kernels, [&](auto& name) { return request_.filter.may_accept(name, ""); });
    });
    const std::string excess = excess_of_ptx(units);
    const bool has_machine_code = newest_machine_code() != 0;
    if (units.empty() && !has_machine_code) throw Error("no kernel has such a name; {}", excess_of_all);
    if (excess.empty()) return units;
    if (!has_machine_code) throw Error("{}", excess);
    profile_.note_gap("ptx-not-compiled", "some kernels are left out: " + excess);
    return {};
  }

  void compile(const std::vector<Unit*>& units) const {
    if (units.empty()) return;
    Progress progress(counted(units.size(), "PTX module"), units.size());
    const auto compile_one = [&](size_t index) {
      Unit& unit = *units[index];
      try {
        unit.compiled = binary::compile_ptx(as_text(unit.module.unpack()), *unit.compile_for);
        unit.ptx->compiled = true;
        add_kernels(unit);
      } catch (const Error& error) {
        unit.failure = fmt::format("{}: {}", unit.origin, error.what());
      }
      progress.advance(1);
    };
    parallel_for(units.size(), compile_one, std::min(usable_cores(), most_reading_threads));
  }

  void gather() {
    std::set<device::Arch> present;
    bool has_intermediate_code = false;
    for (size_t index = 0; index < units_.size(); ++index) {
      Unit& unit = units_[index];
      if (!unit.failure.empty()) profile_.note_gap("unreadable-module", unit.failure);
      if (unit.ptx && !unit.ptx->kernels.empty()) profile_.ptx.push_back(std::move(*unit.ptx));
      if (unit.module.kind == Module::Kind::cubin && unit.module.arch) present.insert(*unit.module.arch);
      has_intermediate_code |= unit.module.kind == Module::Kind::other;
      for (profile::Kernel& kernel : std::exchange(unit.kernels, {})) {
        if (unit_of_.try_emplace(kernel.id, index).second) profile_.kernels.push_back(std::move(kernel));
      }
    }
    if (!profile_.kernels.empty()) return;
    if (!profile_.diagnostics.empty()) throw Error("{}", profile_.diagnostics.front().message);
    const std::vector<std::string> names(request_.files.begin(), request_.files.end());
    if (!present.empty() && std::ranges::none_of(present, [&](device::Arch arch) { return request_.wants(arch); })) {
      throw Error("{}: no code for the architecture asked for; there is {}", fmt::join(names, ", "), listed(present));
    }
    throw Error("{}: {}", fmt::join(names, ", "),
                has_intermediate_code ? "only link-time IR, and no machine code yet; inspect the linked program"
                                      : "CUDA code, but no kernel in it");
  }

  static std::string listed(const std::set<device::Arch>& architectures) {
    std::string text;
    for (const device::Arch arch : architectures) text += (text.empty() ? "" : ", ") + arch.name();
    return text;
  }

  void keep_newest() {
    const auto arch_of = [](const profile::Kernel& kernel) {
      return device::Arch::parse(kernel.arch).value_or(device::Arch());
    };
    std::set<device::Arch> others;
    for (const profile::Kernel& kernel : profile_.kernels) others.insert(arch_of(kernel));
    const uint32_t newest = others.rbegin()->sm;
    std::erase_if(others, [&](device::Arch arch) { return arch.sm == newest; });
    std::erase_if(profile_.kernels, [&](const profile::Kernel& kernel) { return arch_of(kernel).sm != newest; });
    if (others.empty()) return;
    profile_.note("other-architectures", fmt::format("there is also code for {}; choose with --arch", listed(others)));
  }

  static uint64_t instructions_in(std::span<const profile::Kernel> kernels) {
    uint64_t total = 0;
    for (const profile::Kernel& kernel : kernels) total += kernel.instruction_count.value_or(0);
    return total;
  }

  std::span<profile::Kernel> kernels_to_disassemble() {
    const std::span<profile::Kernel> all = profile_.kernels;
    const std::span<profile::Kernel> listed = all.first(std::min(request_.listings, all.size()));
    const auto excess_of = [&](std::span<const profile::Kernel> kernels) {
      return fmt::format(
          "these kernels have {} instructions, and the limit for one run is {}; narrow them with --arch, --kernel or "
          "--top",
          instructions_in(kernels), most_listed_instructions);
    };
    if (instructions_in(listed) > most_listed_instructions) throw Error("{}, or use --resources", excess_of(listed));
    if (!request_.analyse_all) return listed;
    if (instructions_in(all) <= most_listed_instructions) return all;
    profile_.note("not-all-analysed",
                  fmt::format("only the {} shown were analysed: {}", listed.size(), excess_of(all)));
    return listed;
  }

  void list_kernels() {
    if (std::ranges::none_of(profile_.kernels, &profile::Kernel::is_cuda))
      return add_sources(profile_, request_.user_code);
    const std::optional<sass::Disassembler> disassembler = sass::Disassembler::find();
    if (!disassembler)
      return profile_.note_gap("no-nvdisasm", fmt::format("no listing: {}", sass::Disassembler::missing_message));
    const std::span<profile::Kernel> wanted = kernels_to_disassemble();
    std::map<size_t, std::vector<profile::Kernel*>> by_unit;
    for (profile::Kernel& kernel : wanted) {
      if (kernel.is_cuda()) by_unit[unit_of_.at(kernel.id)].push_back(&kernel);
    }
    if (request_.before_long_work && instructions_in(wanted) > instructions_of_long_work)
      request_.before_long_work(profile_);
    Progress progress(counted(wanted.size(), "kernel"), instructions_in(wanted));
    const uint64_t batch = std::min(batch_instructions_per_core * usable_cores(), most_batch_instructions);
    for (auto next = by_unit.begin(); next != by_unit.end();) {
      std::deque<binary::Cubin> cubins;
      std::vector<ListingJob> jobs;
      for (uint64_t held = 0; next != by_unit.end() && held < batch; ++next) {
        const binary::Cubin& cubin = cubins.emplace_back(open(units_[next->first]));
        for (profile::Kernel* kernel : next->second) jobs.push_back({&cubin, *cubin.find_kernel(kernel->name), kernel});
        held += cubin.elf().image().size() / binary::instruction_bytes / 2;  // about half of a cubin is code
      }
      add_listings(jobs, *disassembler, [&](size_t job, const sass::Program& program) {
        profile::Kernel& kernel = *jobs[job].kernel;
        if (request_.analyse) request_.analyse(kernel, program);
        if (std::cmp_greater_equal(&kernel - wanted.data(), request_.listings))
          std::vector<profile::Instruction>().swap(kernel.listing.instructions);
        progress.advance(kernel.instruction_count.value_or(0));
      });
      for (const ListingJob& job : jobs) {
        if (!job.failure.empty())
          profile_.note_gap("no-listing",
                            fmt::format("no listing for some kernels of {}: {}", job.kernel->origin, job.failure));
      }
    }
    add_sources(profile_, request_.user_code);
  }

  const Inspection& request_;
  std::deque<MappedFile> files_;
  std::deque<Unit> units_;
  std::unordered_map<std::string, size_t> unit_of_;  // by kernel id
  profile::Profile profile_;
};

}  // namespace

void Inspection::choose_architectures(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const std::optional<device::Arch> arch = device::Arch::parse(name)) {
      architectures.push_back(*arch);
    } else if (xe::may_name_target(name)) {
      intel.targets.push_back(name);
    } else {
      throw Error("--arch takes a name such as sm_90 or sm_90a, not '{}'", name);
    }
  }
}

// Asking for sm_90 includes sm_90a.
bool Inspection::wants(device::Arch arch) const {
  return architectures.empty() || std::ranges::any_of(architectures, [&](device::Arch wanted) {
           return wanted.sm == arch.sm && (wanted.suffix == 0 || wanted.suffix == arch.suffix);
         });
}

profile::Profile inspect(const Inspection& request) { return Inspector(request).run(); }

}  // namespace warpsight::load
