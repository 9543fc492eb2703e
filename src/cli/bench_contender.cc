#include "cli/bench_contender.h"

#include <fmt/ranges.h>

#include "base/hash.h"
#include "base/text.h"
#include "cli/profile_file.h"
#include "collect/session/recording.h"
#include "collect/session/timed_run.h"
#include "target/nvidia/binary/containers.h"

namespace warpsight::cli {
namespace {

constexpr size_t log_lines_shown = 8;
constexpr size_t longest_log_line = 200;
constexpr uintmax_t largest_digested_bytes = uintmax_t{1} << 30;
constexpr const char* setup_log = "setup.log";
constexpr const char* output_log = "output.log";
constexpr const char* check_log = "check.log";

bool needs_no_quoting(std::string_view path) {
  return std::ranges::all_of(
      path, [](unsigned char one) { return std::isalnum(one) != 0 || contains("/._-", std::string(1, one)); });
}

// Roughly as the shell would split them, with nothing expanded. A file that is written to keeps its ">".
std::vector<std::string> shell_words(std::string_view command) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t at = 0; at < command.size(); ++at) {
    const char character = command[at];
    if (quote == 0 ? character == '"' || character == '\'' : character == quote) {
      quote = quote == 0 ? character : '\0';
    } else if (quote == 0 && character == '\\' && at + 1 < command.size()) {
      words.back() += command[++at];
    } else if (quote == 0 && contains(" \t\n;&|()<>=", command.substr(at, 1))) {
      if (!words.back().empty() && words.back() != ">") words.emplace_back();
      if (character == '>') words.back() = ">";
    } else {
      words.back() += character;
    }
  }
  return words;
}

std::string file_digest(const Path& path) {
  const uintmax_t size = std::filesystem::file_size(path);
  if (size == 0 || size > largest_digested_bytes)
    return fmt::format("{} {}", size,
                       size == 0 ? 0 : std::filesystem::last_write_time(path).time_since_epoch().count());
  return content_hash(MappedFile(path).bytes());
}

std::string end_of_log(const Path& path) {
  std::error_code missing;
  if (std::filesystem::is_empty(path, missing) || missing) return "";
  const MappedFile log(path);
  const std::string_view text = trim(as_text(log.bytes()));
  const std::vector<std::string_view> lines =
      split(text.substr(text.size() - std::min<size_t>(text.size(), 1 << 16)), '\n');
  std::string tail;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), log_lines_shown)))
    tail += "\n" + shortened(line, longest_log_line);
  return tail;
}

std::string sass_listing(const profile::Profile& profile) {
  std::string text;
  for (const profile::Kernel& kernel : profile.kernels) {
    text += fmt::format("// {} ({})\n{}:\n", kernel.display_name, kernel.arch, kernel.name);
    std::optional<uint32_t> location;
    for (const profile::Instruction& instruction : kernel.listing.instructions) {
      if (std::exchange(location, instruction.location) != instruction.location && location) {
        const binary::SourceFrame& frame = kernel.listing.locations[*location].front();
        text += fmt::format("  // {}:{}\n", frame.file, frame.line);
      }
      text += fmt::format("  /*{:04x}*/  {} ;\n", instruction.offset, instruction.text);
    }
    text += "\n";
  }
  return text;
}

std::string embedded_ptx(const Path& path) {
  std::string text;
  try {
    const MappedFile file(path);
    for (const binary::Module& module : binary::find_modules(file.bytes())) {
      if (module.kind != binary::Module::Kind::ptx) continue;
      const Buffer ptx = module.unpack();
      text += as_text(ptx).substr(0, as_text(ptx).find('\0'));
    }
  } catch (const Error&) {
    // A script, or the program's input.
  }
  return text;
}

}  // namespace

Contender::Contender(compare::Plan plan, Path folder, const Path& alias)
    : plan_(std::move(plan)), folder_(std::move(folder)), dir_(needs_no_quoting(folder_.native()) ? folder_ : alias) {
  std::error_code failure;
  std::filesystem::create_directories(folder_, failure);
  if (failure) throw Error("cannot make {}: {}", folder_.string(), failure.message());
  if (dir_ != folder_) std::filesystem::create_directory_symlink(folder_, alias);
}

// Its output would bury ours, and only the first run would find anything on our input.
std::vector<std::string> Contender::in_shell(const std::string& script, const char* log) const {
  return {"/bin/sh", "-c",
          fmt::format("exec </dev/null >{}/{} 2>&1; {}", dir_, log, compare::fill_in(script, {{"dir", dir_}}))};
}

void Contender::fail(const std::string& cause, const char* log) {
  failure_ = cause + (log != nullptr ? end_of_log(folder_ / log) : "");
}

std::map<Path, std::string> Contender::named_files() const {
  std::map<Path, std::string> files;
  Path here;
  bool follows_cd = false;
  for (const std::string& word : shell_words(compare::fill_in(plan_.command, {{"dir", dir_}}))) {
    if (std::exchange(follows_cd, word == "cd")) here /= word;
    try {
      if (std::filesystem::is_regular_file(here / word)) files[here / word] = file_digest(here / word);
    } catch (const std::runtime_error&) {
      // Not a path, or not ours to read.
    }
  }
  return files;
}

void Contender::set_up() {
  const int status = plan_.setup.empty() ? 0 : session::run_program(in_shell(plan_.setup, setup_log), {});
  if (status == interrupted_status) throw Interrupted();
  if (status != 0) return fail(fmt::format("its set-up exited with status {}", status), setup_log);
  files_ = named_files();
}

void Contender::check_not_overwritten_by(const Contender& other) {
  if (has_failed() || other.plan_.setup.empty()) return;
  std::map<Path, std::string> now = named_files();
  // The same set-up makes the same program, though nvcc never makes the same bytes twice.
  if (other.plan_.setup == plan_.setup) files_ = now;
  for (const auto& [path, digest] : files_) {
    if (now[path] == digest) continue;
    return fail(fmt::format("{} was overwritten by the set-up of {}; build into {{dir}}, which is each variant's own",
                            path.string(), other.name()),
                nullptr);
  }
}

void Contender::run(const RunOptions& options, SharedFilter& filter) {
  if (has_failed()) return;
  session::TimedRun run = session::time_run(in_shell(plan_.command, output_log), options.timeout_seconds);
  if (run.timed_out) return fail(fmt::format("it was still running after {} s", *options.timeout_seconds), output_log);
  if (run.status == interrupted_status) throw Interrupted();
  if (run.status != 0) return fail(fmt::format("it exited with status {}", run.status), output_log);
  // timing.cuh's own kernels only wait, or empty the cache.
  std::erase_if(run.profile.kernels, [](auto& kernel) { return kernel.name.starts_with("_ZN9warpsight6detail"); });
  if (run.profile.kernels.empty()) {
    const std::vector<profile::Diagnostic>& troubles = run.profile.diagnostics;
    return fail(
        troubles.empty() ? "it launched no kernel; 'warpsight doctor' checks the GPU" : troubles.front().message,
        output_log);
  }
  compare::Variant timed = compare::variant_of(std::move(run.profile), profile::UserCode());
  filter_ = filter.apply(timed);
  if (!filter_) return fail("none of its kernels matches --kernel and --exclude-kernel", nullptr);
  // A gap in any run is a gap in the result.
  if (!timed_.complete) std::tie(timed.complete, timed.diagnostics) = std::tie(timed_.complete, timed_.diagnostics);
  timed_ = std::move(timed);

  std::set<std::string> names;
  for (const compare::KernelFacts& kernel : timed_.kernels) names.insert(kernel.name);
  for (const std::string& name : names) kernels_.try_emplace(name);
  run_ns_.push_back(0);
  for (auto& [name, times] : kernels_) {
    times.run_ns.resize(run_ns_.size());
    times.launches.resize(run_ns_.size());
    for (auto [series, end] = run.launches_ns.equal_range(name); series != end; ++series) {
      times.run_ns.back() += std::round(compare::steady_total(series->second, options.warmup));
      times.launches.back() += series->second.size();
    }
    run_ns_.back() += times.run_ns.back();
  }
  if (run_ns_.back() == 0) fail("none of its launches could be timed", output_log);
}

void Contender::check(const RunOptions& options) {
  if (has_failed() || plan_.check.empty()) return;
  const auto start = std::chrono::steady_clock::now();
  bool timed_out = false;
  const session::Ending ending{[&] {
                                 return timed_out = std::chrono::steady_clock::now() - start >
                                                    std::chrono::duration<double>(*options.timeout_seconds);
                               },
                               [](int) {}};
  const int status =
      session::run_program(in_shell(plan_.check, check_log), {}, options.timeout_seconds ? &ending : nullptr);
  if (timed_out)
    return fail(fmt::format("its check was still running after {} s", *options.timeout_seconds), check_log);
  if (status == interrupted_status) throw Interrupted();
  if (status != 0) fail(fmt::format("its check exited with status {}", status), check_log);
}

void Contender::forget_times() {
  run_ns_.clear();
  kernels_.clear();
}

void Contender::profile(const analysis::Request& request, bool keeps) {
  if (has_failed() || !filter_) return;
  session::Recording recording{
      .command = in_shell(plan_.command, output_log), .filter = *filter_, .user_code = request.user_code};
  // Stalls are sampled on untouched launches, and a kernel's first is probed.
  recording.rerun = std::ranges::any_of(kernels_, [](const auto& entry) { return entry.second.launches.back() == 1; });
  try {
    profile::Profile profile = session::record(recording);
    const int status = profile.run->exit_status;
    if (status == interrupted_status) throw Interrupted();
    if (status != 0)
      profile.note_gap("profile-failed", fmt::format("it exited with status {} when it was profiled", status));
    profile.run->command = {plan_.command};
    analysis::advise(profile, request);
    profiled_ = compare::variant_of(profile, request.user_code);
    if (keeps) keep(profile, request.user_code);
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& error) {
    timed_.complete = false;
    timed_.diagnostics.push_back({"no-profile", error.what()});
  }
}

void Contender::keep(const profile::Profile& profile, const profile::UserCode& user_code) {
  std::string pattern;
  for (const char character : (folder_ / "profile.wsp").string()) pattern.append(character == '%' ? 2 : 1, character);
  ProfileFile(pattern).save(profile);
  write_file(folder_ / "report.txt",
             as_bytes(formats::text_report(profile, {.kind = "report", .instructions = true, .user_code = user_code})));
  write_file(folder_ / "code.sass", as_bytes(sass_listing(profile)));
  std::string ptx;
  for (const auto& [path, digest] : files_) ptx += embedded_ptx(path);
  if (ptx.empty()) {
    std::filesystem::remove(folder_ / "code.ptx");
    timed_.diagnostics.push_back({"no-ptx", "no PTX was kept, since the files that its command names hold none"});
  } else {
    write_file(folder_ / "code.ptx", as_bytes(ptx));
  }
}

compare::Variant Contender::outcome() const {
  compare::Variant variant;
  if (!has_failed() && !run_ns_.empty()) {
    variant = profiled_.value_or(timed_);
    variant.complete &= timed_.complete;
    variant.diagnostics.insert(variant.diagnostics.end(), timed_.diagnostics.begin(), timed_.diagnostics.end());
    variant.run_ns = run_ns_;
    // One entry for each name that was timed: from the profile if it is there, and of its longest-running body.
    std::vector<compare::KernelFacts> candidates = std::exchange(variant.kernels, {});
    candidates.insert(candidates.end(), timed_.kernels.begin(), timed_.kernels.end());
    std::map<std::string, KernelTimes> unclaimed = kernels_;
    for (compare::KernelFacts& kernel : candidates) {
      const auto times = unclaimed.extract(kernel.name);
      if (!times) continue;
      kernel.run_ns = times.mapped().run_ns;
      const double launches = kernel.metrics["launches"] = compare::median_of(times.mapped().launches);
      const double time = kernel.metrics["run_time_ns"] = compare::median_of(kernel.run_ns);
      if (launches != 0) kernel.metrics["time_ns"] = std::round(time / launches);
      variant.kernels.push_back(std::move(kernel));
    }
  }
  variant.name = plan_.name;
  variant.command = plan_.command;
  variant.parameters = plan_.parameters;
  variant.failure = has_failed() || !run_ns_.empty() ? failure_ : "it was interrupted before it was timed";
  return variant;
}

}  // namespace warpsight::cli
