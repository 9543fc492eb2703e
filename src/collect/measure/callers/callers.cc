#include "collect/measure/callers/callers.h"

#include "base/parallel.h"
#include "base/text.h"
#include "profile/user_code.h"
#include "target/object/host_code.h"
#include "target/object/names.h"

namespace warpsight::session {
namespace {

bool starts_with_any(std::string_view text, std::string_view stems) {
  return std::ranges::any_of(split(stems, ' '), [&](std::string_view stem) { return text.starts_with(stem); });
}

bool is_library_object(const std::string& path) {
  static const profile::UserCode anyone;
  return path.empty() || path.starts_with("/lib") || !anyone.contains(path) ||
         starts_with_any(
             Path(path).filename().string(),
             "libcuda. libcudart libcupti libcublas libcudnn libcufft libcusparse libcusolver libcurand libnccl "
             "libnv libtorch libc10 libwarpsight libc.so libstdc++ libgomp libpython python");
}

std::string_view framework_of(std::string_view path) {
  return contains(path, "/libtorch") || contains(path, "/torch/") ? "PyTorch"
         : contains(path, "/jax")                                 ? "JAX"
         : contains(path, "/cupy")                                ? "CuPy"
                                                                  : "";
}

// The runtime and libraries of templates are linked into the user's program, beside the stubs that nvcc writes.
bool is_library_function(std::string_view name) {
  const bool is_runtime = name.size() > 4 && name.starts_with("cuda") && std::isupper(name[4]) != 0;
  return is_runtime || contains(name, "__device_stub_") ||
         starts_with_any(
             name,
             "libcudart_static __cuda cudart:: thrust:: cub:: cuda:: Kokkos:: RAJA:: cutlass:: std:: _start __libc");
}

}  // namespace

// An overload's name follows the op's. Most start with a capital, and the rest are a few words.
std::string op_called_by(std::string_view function) {
  constexpr std::string_view prefix = "at::_ops::";
  if (!function.starts_with(prefix) || !function.ends_with("::call")) return "";
  const std::string_view name = function.substr(prefix.size(), function.rfind("::") - prefix.size());
  if (name == "_local_scalar_dense") return "aten::item";
  constexpr std::string_view overloads =
      " out dim dims int dtype vec self other src value values correction tensor source low start generator stable "
      "unary grad input output device scalar float ";
  size_t end = name.find('_', name.find_first_not_of('_'));
  for (; end != name.npos && end + 1 < name.size(); end = name.find('_', end + 1)) {
    const std::string_view word = name.substr(end + 1, name.find('_', end + 1) - end - 1);
    if (!word.empty() && (std::isupper(word[0]) != 0 || contains(overloads, fmt::format(" {} ", word)))) break;
  }
  return fmt::format("aten::{}", end < name.size() - 1 ? name.substr(0, end) : name);
}

CallerNames::CallerNames(std::span<const ProcessRecords> processes, profile::Profile& profile)
    : callers_(profile.timeline.callers) {
  for (const ProcessRecords& process : processes) {
    for (const auto& [id, record] : process.functions)
      kernel_names_.insert(binary::split_name(binary::demangle(record.name)).base);
    for (const auto& [number, seen] : process.callers) {
      if (seen.native == 0) continue;
      for (const wire::Frame& frame : process.stacks.at(seen.native).frames) {
        const bool has_ops = frame.file.ends_with("/libtorch_cpu.so");
        if (has_ops || (seen.python == 0 && !is_library_object(frame.file))) places_[frame.file][frame.place];
      }
    }
  }
  parallel_for(places_.size(), [&](size_t index) {
    auto& [file, places] = *std::next(places_.begin(), static_cast<ptrdiff_t>(index));
    binary::name_host_code(file, !is_library_object(file), places);
  });
}

void CallerNames::add_native(const wire::Stack& stack, bool keeps_frames, profile::Caller& caller) const {
  constexpr std::string_view nodes = "torch::autograd::generated::";
  for (const wire::Frame& frame : stack.frames) {
    if (caller.framework.empty()) caller.framework = framework_of(frame.file);
    const auto file = places_.find(frame.file);
    if (file == places_.end() || !file->second.contains(frame.place)) continue;
    for (const binary::SourceFrame& named : file->second.at(frame.place)) {
      const std::string_view function = named.function;
      if (caller.op.empty()) caller.op = op_called_by(function);
      if (caller.backward.empty() && function.starts_with(nodes) && function.ends_with("::apply"))
        caller.backward = function.substr(nodes.size(), function.rfind("::") - nodes.size());
      if (!keeps_frames || is_library_object(frame.file)) continue;
      // A kernel has a function of its name on the host, which launches it.
      const bool is_stub =
          caller.frames.empty() && kernel_names_.contains(std::string(function.substr(function.rfind(':') + 1)));
      if (is_stub || is_library_function(function)) {
        std::erase_if(caller.frames, [](const binary::SourceFrame& inner) { return inner.function.empty(); });
      } else {
        caller.frames.push_back(named);
      }
    }
  }
}

uint32_t CallerNames::number_of(const ProcessRecords& process, uint32_t caller) {
  const auto seen = process.callers.find(caller);
  if (seen == process.callers.end()) return 0;
  const auto [entry, is_new] = known_.try_emplace({&process, caller});
  if (!is_new) return entry->second;
  const auto [number, python, forward, native] = seen->second;
  profile::Caller named;
  if (native != 0) add_native(process.stacks.at(native), python == 0 && forward == 0, named);
  for (const uint32_t stack : {python, forward}) {
    if (stack == 0) continue;
    for (const wire::Frame& frame : process.stacks.at(stack).frames) {
      named.frames.push_back({frame.file, static_cast<uint32_t>(frame.place), frame.function});
      if (named.op.empty() && frame.file.ends_with("/torch/distributed/distributed_c10d.py"))
        named.op = "c10d::" + frame.function;
      if (named.framework.empty()) named.framework = framework_of(frame.file);
    }
  }
  if (forward != 0 && named.backward.empty()) named.backward = "backward";
  const auto [same, is_first] = numbers_.try_emplace(named, callers_.size() + 1);
  if (is_first) callers_.push_back(std::move(named));
  return entry->second = same->second;
}

}  // namespace warpsight::session
