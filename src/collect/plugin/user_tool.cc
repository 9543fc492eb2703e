#include "collect/plugin/user_tool.h"

#include <dlfcn.h>

#include "base/pipes.h"
#include "base/text.h"
#include "collect/measure/requests.h"
#include "collect/plugin/tool_output.h"
#include "target/nvidia/rewrite/readings.h"

namespace warpsight::measure {
namespace {

constexpr size_t most_requests = 1'000'000;  // for one kernel

// One call of a tool, and what it may ask of us meanwhile. No exception passes through the tool's code.
class ToolCall {
 public:
  Requests* requests = nullptr;
  std::vector<WarpsightProbe> asked;
  ToolOutput* output = nullptr;

  // Throws what went wrong.
  template <class Function, class... Arguments>
  void run(Function function, Arguments... arguments) {
    const WarpsightHost host{this, fail, ask, add_to_column, add_to_total, add_finding};
    try {
      function(&host, arguments...);
    } catch (...) {
      throw Error("it let an exception out");
    }
    if (failure_) throw Error("{}", *failure_);
  }

 private:
  template <class Work>
  static void serve(void* self, const Work& work) {
    ToolCall& call = *static_cast<ToolCall*>(self);
    try {
      if (!call.failure_) work(call);
    } catch (const std::exception& error) {
      call.failure_ = error.what();
    }
  }

  template <class T>
  static T& needed(T* pointer, const char* complaint = "it passes a null pointer") {
    if (pointer == nullptr) throw Error("{}", complaint);
    return *pointer;
  }
  ToolOutput& folding() const { return needed(output, "it adds to the profile outside fold"); }

  static void fail(void* self, const char* message) {
    serve(self, [&](ToolCall& call) {
      call.failure_ = message != nullptr && *message != 0 ? message : "it gives no reason";
    });
  }
  static uint32_t ask(void* self, const WarpsightProbe* probe) {
    uint32_t index = 0;
    serve(self, [&](ToolCall& call) {
      index = call.asked.size();
      if (index == most_requests) throw Error("it asks for more than {} probes", most_requests);
      needed(call.requests, "it asks for a probe outside plan").ask(needed(probe));
      call.asked.push_back(*probe);
    });
    return index;
  }
  static void add_to_column(void* self, uint32_t instruction, const WarpsightFigure* figure) {
    serve(self, [&](ToolCall& call) { call.folding().add_to_column(instruction, needed(figure)); });
  }
  static void add_to_total(void* self, const WarpsightFigure* figure) {
    serve(self, [&](ToolCall& call) { call.folding().add_to_total(needed(figure)); });
  }
  static void add_finding(void* self, const WarpsightFinding* finding) {
    serve(self, [&](ToolCall& call) { call.folding().add_finding(needed(finding)); });
  }

  std::optional<std::string> failure_;
};

// It is never unloaded, since it may have left threads or exit handlers behind.
const WarpsightTool* open_tool(const Path& library) {
  keep_if_piped(library);
  void* handle = dlopen(std::filesystem::absolute(path_to_read(library)).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error("it cannot be loaded: {}", dlerror());
  const auto entry = reinterpret_cast<decltype(&warpsight_tool)>(dlsym(handle, "warpsight_tool"));
  if (entry == nullptr)
    throw Error("it is no tool: it lacks the function warpsight_tool, which WARPSIGHT_TOOL defines");
  return entry();
}

profile::Collection describe_answers(std::span<const Question> questions, std::span<const Answer> answers) {
  profile::Collection collection{"exact"};
  size_t missing = 0;
  for (size_t index = 0; index < answers.size(); ++index) {
    collection.launches = std::max(collection.launches, answers[index].launches);
    if (questions[index].probe.is_sampled()) collection.status = "sampled";
    if (!answers[index].missing.empty() && missing++ == 0) collection.reason = answers[index].missing;
  }
  if (missing != 0 && missing == answers.size()) return {"skipped", 0, collection.reason};
  if (missing != 0)
    collection.reason = fmt::format("no result for {} of {}; for the first, {}", missing,
                                    counted(answers.size(), "probe"), collection.reason);
  return collection;
}

}  // namespace

UserTool::UserTool(const Path& library, profile::UserCode user_code) : user_code_(std::move(user_code)) {
  try {
    start(open_tool(library));
  } catch (const Error& error) {
    throw Error("--tool {}: {}", library.string(), error.what());
  }
}

UserTool::UserTool(const WarpsightTool& definition, profile::UserCode user_code) : user_code_(std::move(user_code)) {
  start(&definition);
}

void UserTool::start(const WarpsightTool* definition) {
  constexpr uint32_t oldest_version = 2;
  if (definition == nullptr) throw Error("its function warpsight_tool gives nothing");
  if (definition->version < oldest_version || definition->version > WARPSIGHT_TOOL_VERSION) {
    throw Error(
        "it was built for version {} of the tool interface, and this warpsight has version {}; build it against "
        "this warpsight's headers, or use a newer warpsight",
        definition->version, WARPSIGHT_TOOL_VERSION);
  }
  if (definition->plan == nullptr || definition->fold == nullptr) throw Error("it lacks plan or fold");
  definition_ = definition;
  name_ = checked_identifier(definition->name, "its name");
  if (definition->start != nullptr) ToolCall().run(definition->start, &launches_);
}

std::string UserTool::failure() const {
  const std::lock_guard hold(calling_);
  return failure_;
}

std::vector<Question> UserTool::ask_for_plan(const KernelView& view, const sass::Program& program) {
  Requests requests(program);
  ToolCall call;
  call.requests = &requests;
  call.run(definition_->plan, &view.get());
  std::vector<Question> questions;
  for (const rewrite::Probe& probe : requests.all()) {
    if (probe.records_times() && launches_.with_times == 0)
      throw Error("it asks for times, and did not choose launches with_times");
    const bool is_reachable = program.graph.blocks[program.graph.block_of[probe.instruction]].reachable;
    questions.push_back({call.asked[questions.size()], probe,
                         probe.reads_register() && is_reachable ? rewrite::why_unreadable(program, probe) : ""});
  }
  return questions;
}

std::set<rewrite::Probe> UserTool::plan(const KernelView& view, const sass::Program& program) {
  const std::lock_guard hold(calling_);
  const auto [entry, is_new] = questions_.try_emplace(view.get().id);
  try {
    if (is_new && failure_.empty()) entry->second = ask_for_plan(view, program);
  } catch (const Error& error) {
    failure_ = fmt::format("the tool {} failed to plan {}: {}", name_, view.get().signature, error.what());
  }
  std::set<rewrite::Probe> probes;
  for (const auto& [request, probe, refusal] : entry->second) {
    if (refusal.empty() && (probe.is_sampled() || probe.reads_register() || probe.kind == rewrite::Probe::Kind::time))
      probes.insert(probe);
  }
  return probes;
}

void UserTool::ask_to_fold(const KernelView& view, const ProbeRecords& records, profile::Kernel& kernel) {
  const std::vector<Question>& questions = questions_.at(kernel.id);
  std::vector<Answer> answers(questions.size());
  std::vector<WarpsightResult> results(questions.size());
  std::vector<const WarpsightResult*> pointers(questions.size());
  for (size_t index = 0; index < questions.size(); ++index) {
    const auto& [missing, launches, count, out_of, samples, passes, seats, timed_launches] = answers[index] =
        answer(questions[index], view.get(), kernel, records, label());
    results[index] = {missing.empty() ? nullptr : missing.c_str(),
                      &questions[index].request,
                      launches,
                      count,
                      out_of,
                      samples.data(),
                      passes.data(),
                      samples.size(),
                      passes.size(),
                      missing.empty() && timed_launches.empty() ? records.threads : 0,
                      seats.data(),
                      timed_launches.data(),
                      timed_launches.size()};
    pointers[index] = &results[index];
  }
  const profile::Collection collection = describe_answers(questions, answers);
  if (collection.status != "skipped") {
    ToolOutput output(name_, kernel, user_code_);
    ToolCall call;
    call.output = &output;
    call.run(definition_->fold, &view.get(), pointers.data(), static_cast<uint32_t>(pointers.size()));
    profile::ToolReport report = output.finish(questions.empty() ? "static" : collection.status);
    if (report != profile::ToolReport{name_}) kernel.measured.tools.push_back(std::move(report));
  }
  if (!questions.empty()) kernel.measured.collected[label()] = collection;
}

void UserTool::fold(const KernelView& view, const ProbeRecords& records, profile::Kernel& kernel) {
  const std::lock_guard hold(calling_);
  try {
    if (failure_.empty()) ask_to_fold(view, records, kernel);
  } catch (const Error& error) {
    failure_ = fmt::format("the tool {} failed to fold {}: {}", name_, view.get().signature, error.what());
  }
  if (!failure_.empty()) kernel.measured.collected[label()] = {"skipped", 0, "the tool failed"};
}

}  // namespace warpsight::measure
