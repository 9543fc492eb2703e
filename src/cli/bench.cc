// `warpsight bench`: all set-ups, then rounds in which each variant runs once, then a profile of each.
#include <unistd.h>

#include <chrono>

#include "base/text.h"
#include "cli/bench_contender.h"
#include "formats/comparison/comparison.h"
#include "formats/terminal.h"

namespace warpsight::cli {
namespace {

struct BenchOptions : ComparisonOptions {
  compare::Sweep sweep;
  RunOptions run;
  double max_seconds = 60;
  std::optional<size_t> runs;
  std::string keep;
  bool times_only = false;
};

// One line on a terminal, which is gone in the end.
class BenchProgress {
 public:
  BenchProgress() = default;
  BenchProgress(const BenchProgress&) = delete;
  ~BenchProgress() { show(""); }

  void show(std::string_view text) const {
    if (is_on_) std::fputs(("\r\x1b[K" + formats::printable(shortened(text, 72))).c_str(), stderr);
  }

 private:
  bool is_on_ = isatty(STDERR_FILENO) != 0;
};

// "2-cp_async-STAGES-3"
std::string folder_name(size_t index, std::string_view variant) {
  constexpr size_t longest = 60;
  std::string name = fmt::format("{}-", index + 1);
  for (const unsigned char character : variant) {
    const bool is_plain = std::isalnum(character) != 0 || character == '_';
    if (name.size() < longest && (is_plain || !name.ends_with('-')))
      name += is_plain ? static_cast<char>(character) : '-';
  }
  return name.substr(0, name.find_last_not_of('-') + 1);
}

class Contest {
 public:
  explicit Contest(const BenchOptions& options)
      : options_(options),
        request_(make_request("bench", options)),
        marks_(parse_conditions(options.show.fail_on).time_marks()),
        advice_{analysis::choose_rules(options.rules.rules, options.rules.ignored),
                profile::UserCode(options.kernels.library_paths)},
        filter_(options.kernels) {
    if (options.times_only && parse_conditions(options.show.fail_on).needs_findings())
      throw Error("--fail-on needs findings here, and --times-only makes none");
    const std::vector<compare::Plan> plans = compare::plan_variants(options.sweep);
    const Path parent = options.keep.empty() ? scratch_.path() : std::filesystem::absolute(options.keep);
    for (const compare::Plan& plan : plans) {
      const std::string name = folder_name(contenders_.size(), plan.name);
      contenders_.emplace_back(plan, parent / name, aliases_.path() / name);
    }
    // Better to learn now that the result cannot be written.
    if (const Path output = options.show.output; !output.empty() && output != "-" && !std::filesystem::exists(output))
      const PendingFile trial(output);
  }

  int run() {
    bool was_interrupted = false;
    try {
      const BenchProgress progress;
      set_up(progress);
      time(progress);
      for (Contender& contender : contenders_) {
        progress.show("profiling " + contender.name());
        if (!options_.times_only) contender.profile(advice_, !options_.keep.empty());
      }
    } catch (const Interrupted&) {
      was_interrupted = true;
    }
    std::vector<compare::Variant> variants(contenders_.size());
    std::ranges::transform(contenders_, variants.begin(), &Contender::outcome);
    compare::Result result = compare::compare_variants(std::move(variants), request_);
    if (was_interrupted) {
      result.complete = false;
      result.note("interrupted", "interrupted; these are the runs up to then");
    } else if (std::ranges::any_of(result.comparisons, is_open_total)) {
      result.note("undecided", fmt::format("a verdict is still open after these runs; raise {}, or --tolerance",
                                           options_.runs ? "--runs" : "--max-time"));
    }
    const int status = conclude(result, request_, options_);
    if (const Path folder = options_.keep; !folder.empty()) {
      write_file(folder / "bench.txt", as_bytes(formats::text_comparison(result, {})));
      write_file(folder / "bench.json", as_bytes(formats::json_comparison(result)));
    }
    return was_interrupted ? interrupted_status : status;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static bool is_open_total(const compare::Comparison& one) {
    return one.is_total && one.verdict == compare::Verdict::undecided;
  }

  void set_up(const BenchProgress& progress) {
    for (size_t index = 0; index < contenders_.size(); ++index) {
      progress.show("setting up " + contenders_[index].name());
      contenders_[index].set_up();
      for (size_t earlier = 0; earlier < index; ++earlier)
        contenders_[earlier].check_not_overwritten_by(contenders_[index]);
    }
  }

  bool all_are_settled() const {
    const Contender* baseline = nullptr;
    for (const Contender& contender : contenders_) {
      if (contender.has_failed()) continue;
      if (contender.run_ns().size() < compare::fewest_rounds) return false;
      if (baseline == nullptr) {
        baseline = &contender;
      } else if (!compare::is_settled(compare::estimate_from_rounds(baseline->run_ns(), contender.run_ns()),
                                      request_.tolerance, marks_)) {
        return false;
      }
    }
    return true;
  }

  void time(const BenchProgress& progress) {
    const Clock::time_point start = Clock::now();
    const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
    for (size_t round = 0;; ++round) {
      // Every other round is backwards, so that a drift, or following another variant, favours none.
      for (size_t turn = 0; turn < contenders_.size(); ++turn) {
        Contender& contender = contenders_[round % 2 == 0 ? turn : contenders_.size() - 1 - turn];
        progress.show(fmt::format("round {}, {:.0f} s: {}", round + 1, elapsed(), contender.name()));
        contender.run(options_.run, filter_);
        // At once, since the next variant may write the same files.
        if (round == 0) contender.check(options_.run);
      }
      // The first round fills the driver's caches and wakes the GPU. It counts only where runs are too dear to waste.
      if (round == 0) {
        if (std::ranges::none_of(contenders_, &Contender::has_failed) ||
            std::ranges::all_of(contenders_, &Contender::has_failed))
          filter_.require_matches();
        if (options_.runs || elapsed() < options_.max_seconds / (compare::fewest_rounds + 1)) {
          std::ranges::for_each(contenders_, &Contender::forget_times);
          continue;
        }
      }
      const bool is_done =
          options_.runs ? round >= *options_.runs : all_are_settled() || elapsed() >= options_.max_seconds;
      if (is_done || std::ranges::all_of(contenders_, &Contender::has_failed)) return;
    }
  }

  const BenchOptions& options_;
  compare::Request request_;
  std::vector<double> marks_;
  analysis::Request advice_;
  SharedFilter filter_;
  TemporaryFolder scratch_;
  TemporaryFolder aliases_{"/tmp"};
  std::vector<Contender> contenders_;
};

}  // namespace

Command add_bench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& command = *app.add_subcommand("bench", "Time variants against each other, and say why they differ");
  const auto in_seconds = [](CLI::Option* option) {
    const std::map<std::string, double> units = {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    return option->type_name("TIME")
        ->check(CLI::Range(0.0, 1e8).description(""))
        ->transform(CLI::AsNumberWithUnit(units).description(""));
  };
  const auto at_least = [](int least) { return CLI::Range(least, std::numeric_limits<int>::max()).description(""); };
  command.add_option("COMMAND", options->sweep.commands, "Shell commands, each in quotes; the first is the baseline")
      ->required();
  command.add_option("-L,--parameter-list", options->sweep.parameters, "A variant for each value, in place of {NAME}")
      ->type_name("NAME A,B,...")
      ->allow_extra_args(false);
  add_repeatable(command, "-s,--setup", options->sweep.setups, "COMMAND",
                 "Runs once for each variant, before any timing; {dir} is the variant's own folder");
  command
      .add_option("--check", options->sweep.check,
                  "Runs once for each variant, after its first run; a failure fails it")
      ->type_name("COMMAND");
  add_repeatable(command, "-n,--name", options->sweep.names, "NAME", "What to call a command; once for each");
  in_seconds(command.add_option("--max-time", options->max_seconds, "Start no round after this long; default: 60s"));
  command.add_option("--runs", options->runs, "Exactly this many timed runs of each")
      ->type_name("N")
      ->check(at_least(1))
      ->excludes("--max-time");
  command.add_option("--warmup", options->run.warmup, "Launches of each kernel to leave out; default: until steady")
      ->type_name("N")
      ->check(at_least(0));
  in_seconds(
      command.add_option("--timeout", options->run.timeout_seconds, "A run that takes longer fails its variant"));
  command.add_option("--keep", options->keep, "Save each variant's PTX, SASS, profile and report here")
      ->type_name("DIR");
  command.add_flag("--times-only", options->times_only, "Do not profile the variants for the reason")
      ->excludes("--keep");
  add_comparison_options(command, *options);
  return {&command, [options] { return Contest(*options).run(); }};
}

}  // namespace warpsight::cli
