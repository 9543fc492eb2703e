#include "collect/session/twin_maker.h"

#include <sys/resource.h>
#include "base/hash.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "collect/measure/counters/replays.h"
#include "collect/session/results.h"
#include "collect/wire/codec.h"
#include "profile/load/kernels.h"
#include "target/nvidia/binary/containers.h"
#include "target/nvidia/rewrite/echo.h"
#include "target/nvidia/rewrite/twin_module.h"

namespace warpsight::session {
namespace {

// nvdisasm reads about this much in the time that it takes to start.
constexpr size_t small_module_bytes = size_t{40'000} * binary::instruction_bytes;

// A smaller kernel is rewritten as fast as a file is read.
constexpr size_t least_cached_bytes = size_t{200} * binary::instruction_bytes;

// A program's own kernels get their twins before its first launch, if that takes about a second.
constexpr size_t most_prepared_bytes = size_t{16} << 20;
constexpr size_t most_prepared_twins = 200;
constexpr std::chrono::seconds longest_preparation{1};

constexpr uint32_t most_rows_per_sm = 4;

constexpr const char* no_room_for_samples =
    "other kernels' samples had taken the GPU memory that is set aside for them";

// Those of a program's own file that such a GPU runs as they are.
std::vector<std::shared_ptr<const binary::Cubin>> small_cubins_in(const Path& program, uint32_t sm) {
  const MappedFile file(program);
  std::vector<std::shared_ptr<const binary::Cubin>> cubins;
  size_t bytes = 0;
  for (const binary::Module& module : binary::find_modules(file.bytes())) {
    if (module.kind != binary::Module::Kind::cubin || !module.arch || module.arch->sm / 10 != sm / 10 ||
        module.arch->sm > sm)
      continue;
    bytes += std::max<size_t>(module.unpacked_size, module.stored.size());
    if (bytes > most_prepared_bytes) return {};
    cubins.push_back(std::make_shared<const binary::Cubin>(module.unpack()));
  }
  return cubins;
}

wire::EchoPlan describe_echo(const rewrite::EchoPlan& plan, const Buffer& image, const rewrite::RewrittenKernel& twin) {
  static_assert(rewrite::module_variables == wire::EchoPlan::module_variables);
  wire::EchoPlan echo{{},
                      plan.needs_memory,
                      {plan.steering_reads.begin(), plan.steering_reads.end()},
                      {plan.writes.begin(), plan.writes.end()}};
  if (plan.why_not.empty()) echo.image = rewrite::silence(image, twin, plan.silenced);
  for (const bool steers : plan.steering_arguments) echo.steering_arguments.push_back(steers ? 0xff : 0);
  return echo;
}

wire::Patch to_patch(const rewrite::Binding& binding) {
  using Part = rewrite::Binding::Part;
  return {binding.symbol, binding.addend, binding.image_offset,
          static_cast<uint8_t>(binding.part == Part::high_half ? 32 : 0),
          static_cast<uint8_t>(binding.part == Part::whole ? sizeof(uint64_t) : sizeof(uint32_t))};
}

// Another build may rewrite in another way.
std::string cache_prefix_for(const TwinOptions& options, const sass::Disassembler& disassembler) {
  std::error_code unknown;
  const auto built = std::filesystem::last_write_time("/proc/self/exe", unknown).time_since_epoch().count();
  if (unknown || !options.tools.empty() || !options.marks.empty()) return "";
  return fmt::format("twin {} {} {} {} {} {}", built, std::filesystem::file_size("/proc/self/exe", unknown),
                     disassembler.identity(), static_cast<int>(options.coverage), static_cast<int>(options.means),
                     options.samples_addresses);
}

struct ToolPlans {
  std::set<rewrite::Probe> probes;
  std::vector<profile::Mark> marks;
};

// What needs source lines: `marks`, and users' tools.
ToolPlans plan_tools(const measure::UserTools& user_tools, std::span<const measure::MarkRequest> marks,
                     const binary::Cubin& cubin, const sass::Program& program) {
  if (user_tools.empty() && marks.empty()) return {};
  profile::Kernel kernel = load::describe_kernel(cubin, program.code.parts.front().function, cubin.arch());
  load::add_listing(program, cubin, kernel);
  const measure::KernelView view(program, kernel,
                                 user_tools.empty() ? profile::UserCode() : user_tools.front()->user_code());
  ToolPlans plans;
  if (!marks.empty()) plans.marks = measure::find_marks(view, marks);
  for (const auto& tool : user_tools) {
    for (const rewrite::Probe& probe : tool->plan(view, program)) {
      if (probe.records_times()) {
        plans.marks.push_back({tool->label(), program.instructions[probe.instruction].offset});
      } else {
        plans.probes.insert(probe);
      }
    }
  }
  return plans;
}

}  // namespace

wire::Twin describe_twin(const binary::Cubin& cubin, const sass::Program& program,
                         const rewrite::RewrittenKernel& kernel) {
  rewrite::TwinModule module = rewrite::build_twin_module(cubin, program, kernel);
  wire::Twin twin{wire::Twin::State::ready,
                  std::move(module.image),
                  {},
                  std::move(module.constants),
                  rewrite::counter_symbol(kernel.parts.front().function.name),
                  static_cast<uint32_t>(kernel.results.counter_bytes())};
  std::ranges::transform(module.bindings, std::back_inserter(twin.patches), to_patch);
  return twin;
}

TwinMaker::TwinMaker(sass::Disassembler disassembler, TwinOptions options)
    : disassembler_(std::move(disassembler)),
      options_(std::move(options)),
      cache_prefix_(cache_prefix_for(options_, disassembler_)),
      workers_(std::max<size_t>(usable_cores(), 2)) {
  disassembler_.start_ahead();
  for (std::jthread& worker : workers_) worker = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

std::shared_ptr<TwinMaker::Job> TwinMaker::start(std::shared_ptr<const binary::Cubin> cubin,
                                                 const binary::Function& function, Purpose purpose,
                                                 std::optional<Earlier> earlier) {
  const std::lock_guard hold(mutex_);
  for (const std::shared_ptr<Job>& job : prepared_) {
    if (!earlier && job->purpose == purpose && job->function.name == function.name &&
        std::ranges::equal(job->cubin->elf().image(), cubin->elf().image()))
      return job;
  }
  has_work_.notify_one();
  return queue_.emplace_back(new Job{std::move(cubin), function, purpose, std::move(earlier)});
}

void TwinMaker::hurry(const std::shared_ptr<Job>& job) {
  const std::lock_guard hold(mutex_);
  if (std::erase(queue_, job) != 0) queue_.push_front(job);
}

void TwinMaker::begin_preparing(const Path& program, uint32_t sm, const profile::KernelFilter& filter) {
  const std::lock_guard hold(mutex_);
  const auto [entry, is_new] = preparations_.try_emplace({program, sm});
  if (!is_new) return;
  std::promise<Jobs> queued;
  entry->second.queued = queued.get_future();
  entry->second.thread = std::jthread(&TwinMaker::prepare, this, program, sm, std::cref(filter), std::move(queued));
}

void TwinMaker::prepare(const Path& program, uint32_t sm, const profile::KernelFilter& filter,
                        std::promise<Jobs> queued) {
  Jobs jobs;
  bool are_many = false;
  try {
    const std::vector<std::shared_ptr<const binary::Cubin>> cubins = small_cubins_in(program, sm);
    std::map<device::Arch, std::vector<Bytes>> code;
    for (const auto& cubin : cubins) {
      for (const binary::Function& function : cubin->functions()) {
        code[cubin->arch()].push_back(cubin->code(function));
        if (function.is_kernel && filter.may_accept(function.name, ""))
          jobs.emplace_back(new Job{cubin, function, Purpose::counts_and_addresses});
      }
    }
    are_many = jobs.size() > most_prepared_twins;
    if (are_many) queued.set_value({});
    for (const auto& [arch, pieces] : code) {
      if (!jobs.empty()) disassembler_.disassemble(arch, pieces);
    }
  } catch (const std::exception&) {
    // An interpreter has no GPU code, and whatever else is wrong shows again when a twin is asked for.
    jobs.clear();
  }
  if (are_many) return;
  const std::lock_guard hold(mutex_);
  std::ranges::copy(jobs, std::back_inserter(queue_));
  std::ranges::copy(jobs, std::back_inserter(prepared_));
  has_work_.notify_all();
  queued.set_value(std::move(jobs));
}

void TwinMaker::wait_until_prepared(const Path& program) {
  std::vector<std::shared_future<Jobs>> all;
  std::unique_lock hold(mutex_);
  for (const auto& [key, preparation] : preparations_) {
    if (key.first == program) all.push_back(preparation.queued);
  }
  hold.unlock();
  for (const std::shared_future<Jobs>& queued : all) wait_for(queued.get(), longest_preparation);
}

bool TwinMaker::wait_for(std::span<const std::shared_ptr<Job>> jobs, std::chrono::milliseconds patience) {
  using std::chrono::steady_clock;
  constexpr std::chrono::milliseconds between_looks{100};
  const steady_clock::time_point deadline = steady_clock::now() + patience;
  std::unique_lock hold(mutex_);
  Progress progress("warpsight is preparing to count kernels", queue_.size() + workers_.size());
  hold.unlock();
  uint64_t shown = twins_made_;
  for (const std::shared_ptr<Job>& job : jobs) {
    while (std::shared_future(job->result).wait_until(std::min(deadline, steady_clock::now() + between_looks)) !=
           std::future_status::ready) {
      if (steady_clock::now() >= deadline) return false;
      const uint64_t made = twins_made_;
      progress.advance(made - std::exchange(shown, made));
    }
  }
  return true;
}

void TwinMaker::stop() { stopped_ = true; }

void TwinMaker::work(const std::stop_token& stop) {
  // On Linux this is the calling thread's alone. The program's threads come first.
  constexpr int niceness = 10;
  setpriority(PRIO_PROCESS, 0, niceness);
  for (std::unique_lock hold(mutex_); has_work_.wait(hold, stop, [this] { return !queue_.empty(); }); hold.lock()) {
    const std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    hold.unlock();
    MadeTwin made;
    try {
      if (!stopped_) made = find_or_make(*job);
    } catch (const std::exception& error) {
      made.refusal = error.what();
    }
    ++twins_made_;
    job->promise.set_value(std::move(made));
  }
}

MadeTwin TwinMaker::find_or_make(const Job& job) {
  if (job.earlier) return make(job);
  std::unique_lock hold(mutex_);
  Module& module = modules_[job.cubin];
  hold.unlock();
  std::call_once(module.is_hashed, [&] { module.hash = content_hash(job.cubin->elf().image()); });
  const std::string key =
      fmt::format("{} {} {} {}", cache_prefix_, module.hash, static_cast<int>(job.purpose), job.function.name);
  const bool is_worth_keeping = !cache_prefix_.empty() && job.cubin->code(job.function).size() >= least_cached_bytes;
  MadeTwin made;
  if (const std::optional<Buffer> kept = is_worth_keeping ? cache_.get(key) : std::nullopt) {
    wire::Decoder(*kept).get(made);
    return made;
  }
  std::call_once(module.is_disassembled, [&] { disassemble_if_small(*job.cubin); });
  made = make(job);
  if (!is_worth_keeping) return made;
  wire::Encoder encoder;
  encoder.put(made);
  cache_.put(key, encoder.joined());
  return made;
}

// A small module's other kernels are likely to be launched next, and will then be in the cache.
void TwinMaker::disassemble_if_small(const binary::Cubin& cubin) const {
  std::vector<Bytes> pieces;
  size_t bytes = 0;
  for (const binary::Function& function : cubin.functions()) bytes += pieces.emplace_back(cubin.code(function)).size();
  if (bytes <= small_module_bytes && pieces.size() > 1) disassembler_.disassemble(cubin.arch(), pieces);
}

MadeTwin TwinMaker::make(const Job& job) const {
  const binary::Cubin& cubin = *job.cubin;
  sass::Program program = sass::decode(binary::read_kernel_code(cubin, job.function), disassembler_);
  if (job.earlier)
    program.counted_frequencies = counted_frequencies(program, job.earlier->probes, job.earlier->counters.unpacked());
  if (job.purpose == Purpose::timelines) {
    const std::vector<profile::Mark> marks = plan_tools(options_.tools, options_.marks, cubin, program).marks;
    MadeTwin made = make_with(cubin, program, measure::plan_warps(program, marks));
    for (const auto& [label, offset] : marks) made.probes.marks.push_back({label, offset});
    made.twin.has_marks = !marks.empty();
    return made;
  }
  ToolPlans plans = plan_tools(options_.tools, {}, cubin, program);
  const bool has_room_for_samples = job.purpose == Purpose::counts_and_addresses;
  std::string why_no_tool_probes;
  if (!has_room_for_samples && std::erase_if(plans.probes, std::mem_fn(&rewrite::Probe::is_sampled)) != 0)
    why_no_tool_probes = no_room_for_samples;
  MadeTwin made;
  try {
    made = make_counting(cubin, program, has_room_for_samples, plans.probes);
  } catch (const Error& error) {
    if (plans.probes.empty()) throw;
    why_no_tool_probes = error.what();
    made = make_counting(cubin, program, has_room_for_samples, {});
  }
  made.probes.why_no_tool_probes = why_no_tool_probes;
  return made;
}

MadeTwin TwinMaker::make_counting(const binary::Cubin& cubin, const sass::Program& program, bool has_room_for_samples,
                                  const std::set<rewrite::Probe>& for_tools) const {
  const measure::BuiltIns built_ins(program);
  const std::vector<rewrite::Probe> for_counts = built_ins.plan_counts(options_.coverage);
  const auto make_beside_counts = [&](const std::vector<rewrite::Probe>& for_memory) {
    std::vector<rewrite::Probe> probes = for_counts;
    std::ranges::copy(for_memory, std::back_inserter(probes));
    std::ranges::set_difference(for_tools, for_memory, std::back_inserter(probes));
    return make_with(cubin, program, probes);
  };
  std::string why_no_addresses = has_room_for_samples ? "" : no_room_for_samples;
  try {
    if (options_.samples_addresses && has_room_for_samples) return make_beside_counts(built_ins.plan_memory());
  } catch (const Error& error) {
    why_no_addresses = error.what();
  }
  MadeTwin made = make_beside_counts({});
  made.probes.why_no_addresses = why_no_addresses;
  return made;
}

MadeTwin TwinMaker::make_with(const binary::Cubin& cubin, const sass::Program& program,
                              std::span<const rewrite::Probe> probes) const {
  const binary::Function& function = program.code.parts.front().function;
  const rewrite::RewrittenKernel kernel =
      rewrite::rewrite_kernel(program, cubin.resources(function).registers, probes, options_.means, most_rows_per_sm);
  const rewrite::ResultLayout& layout = kernel.results;
  MadeTwin made{describe_twin(cubin, program, kernel),
                {0, {}, layout.columns, layout.tables, layout.samples_per_table}};
  made.probes.rows_per_sm = layout.rows_per_sm;
  made.twin.communicates = is_of_a_communication_library(function.name) || may_communicate(program);
  if (layout.records_times) return made;
  // A second twin serves only where every launch is probed.
  const rewrite::EchoPlan echo = program.counted_frequencies.empty()
                                     ? rewrite::plan_echo(cubin, program, probes)
                                     : rewrite::EchoPlan{.why_not = "every launch is probed"};
  made.twin.echo = describe_echo(echo, made.twin.image, kernel);
  made.probes.why_no_echo = echo.why_not.empty() && echo.needs_memory
                                ? "it may overwrite the data that steers it, or its twin came too late"
                                : echo.why_not;
  made.probes.misplaced_in_echoes.assign(echo.misplaced.begin(), echo.misplaced.end());
  for (uint32_t index = 0; index < probes.size(); ++index) {
    const auto& [instruction, kind, operand, after, test] = probes[index];
    made.probes.probes.push_back({instruction, static_cast<uint32_t>(kind), operand, layout.place_of[index]});
    if (probes[index].reads_register())
      made.probes.readings.push_back(
          {index, after ? 1U : 0U, static_cast<uint32_t>(test.comparison), test.mask, test.value});
  }
  return made;
}

}  // namespace warpsight::session
