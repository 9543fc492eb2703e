#include "collect/agent/cuda/echoes.h"

#include "collect/agent/cuda/own_thread.h"
#include "collect/agent/cuda/silent_launch.h"
#include "collect/agent/cuda/steering_data.h"

namespace warpsight::agent {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// A loop of one kernel is counted when it is over, unless it goes on for longer than this.
constexpr uint32_t most_offers_replaced = 1024;
// Until then only a launch's own time, which takes a drain, can tell if it is like those before it.
constexpr uint64_t launches_that_may_differ = 32;
constexpr double least_share_for_an_offer = 0.002;
// An echo takes about as long as its launch. All of them get this much, and a tenth of the program's time on the GPU.
constexpr uint64_t allowance_ns = 10'000'000'000;
constexpr double allowed_share = 0.1;
constexpr milliseconds longest_catching_up{100};
constexpr uint64_t second_ns = 1'000'000'000;

constexpr double negligible_share = 0.001;
constexpr uint32_t most_negligible_at_the_end = 64;

// At the end, how long from its start a function with this share of the time is still waited for.
milliseconds patience_for(double share) {
  return milliseconds(share >= 0.02 ? 20'000 : share >= negligible_share ? 5000 : 200);
}

}  // namespace

bool Echoes::can_afford(uint64_t launch_ns) const {
  return spent_ns_ + launch_ns <= allowance_ns || supply_.share_of(spent_ns_ + launch_ns) <= allowed_share;
}

// While the context is idle. Without `arguments`, each series has its own.
void Echoes::run(Function& function, std::span<const std::shared_ptr<Series>> launches, const wire::Blob* arguments) {
  const auto run_all = [&] {
    const ContextScope scope(function.context);
    const ModuleWatch::OwnLoad ignored;
    CUstream stream = functions_.own_stream(function.context);
    PassingTwin twin(function.description, PassingTwin::Code::silenced, function.is_gone ? nullptr : function.module,
                     function.name);
    for (const std::shared_ptr<Series>& series : launches) {
      const Schedule::Latest latest = function.schedule->latest_of(*series);
      if (!can_afford(latest.ns)) throw std::runtime_error("it runs too long to be run again; --rerun counts it");
      spent_ns_ += latest.ns;
      wire::Counters counters{function.id, 1, series->shape.threads()};
      counters.arguments = arguments != nullptr ? *arguments : series->arguments;
      counters.memory = twin.count(stream, [&](CUfunction silent) {
        launch_silently(silent, series->shape, latest.cluster, counters.arguments, stream);
      });
      const bool is_of_all = function.echoing == Echoing::at_any_time;
      link_.send(wire::Echo{series->shape, series->id, latest.ns, is_of_all, std::move(counters)});
      function.schedule->on_echoed(*series, is_of_all);
    }
  };
  try {
    if (Functions::may_fit(function)) run_on_own_thread(run_all);
  } catch (const NoRoom& error) {
    functions_.note_no_room(function, error);
  } catch (const std::exception& error) {
    link_.send(wire::NotProbed{function.id, error.what()});
    function.echoing = Echoing::never;
  }
}

void Echoes::offer(Offer launch) {
  const std::lock_guard hold(mutex_);
  offer_ = std::move(launch);
  has_offer_ = true;
}

// Under the lock.
void Echoes::settle(TwinSupply::Wait wait, bool may_drain) {
  // Other threads must find the offer, and so wait for the lock, until its echo has run.
  const std::unique_ptr<Echoes, void (*)(Echoes*)> withdraw(this, [](Echoes* self) { self->has_offer_ = false; });
  const Offer offer = std::exchange(offer_, {});
  offers_replaced_ = 0;
  functions_.forget_unloaded();
  if (!offer.function || offer.function->is_gone || pauses_ != 0) return;
  const bool may_wait = may_drain || offer.is_worth_a_drain;
  Function& function = *offer.function;
  // Draining the GPU for nothing, in every step, would cost a training run more than all else.
  const auto is_declined = [&] {
    const Schedule::Latest latest = function.schedule->latest_of(*offer.series);
    const bool is_minor = !has_waited_ && supply_.share_of(function.schedule->total_ns()) < least_share_for_an_offer;
    if (latest.ns == 0 || (latest.lacks_counts && !is_minor)) return false;
    function.schedule->on_declined(is_minor ? nullptr : offer.series.get());
    return true;
  };
  if ((function.schedule->launches() > launches_that_may_differ && is_declined()) || (!may_wait && !has_waited_) ||
      !functions_.describe(function, wait) || function.echoing != Echoing::while_data_lasts ||
      !finds_data_unchanged(function.description.echo, offer.arguments))
    return;
  idle_.run(function.context, may_wait, [&] {
    if (!is_declined() && function.schedule->latest_of(*offer.series).ns != 0)
      run(function, std::span(&offer.series, 1), &offer.arguments);
  });
}

// Under the lock.
void Echoes::settle_before_new_kernel() {
  const std::shared_ptr<Function> function = offer_.function;
  const uint64_t threads = offer_.series->shape.threads();
  if (!function->is_described() && supply_.is_likely_negligible(threads)) return settle(TwinSupply::Wait::never, false);
  settle(TwinSupply::Wait::if_it_holds_time, false);
  const uint64_t total_ns = function->schedule->total_ns();
  if (total_ns != 0) supply_.on_first_launch_judged(threads, total_ns > longest_negligible_ns);
}

void Echoes::before_launch(const Series* series, bool is_new) {
  if (has_offer_ || is_time_to_catch_up_) {
    const std::lock_guard hold(mutex_);
    if (series != nullptr && offer_.series.get() == series && ++offers_replaced_ < most_offers_replaced) {
      offer_ = {};
      has_offer_ = false;
    }
    // In a loop, the kernel that is on offer will come again.
    if (has_offer_) is_new ? settle_before_new_kernel() : settle(TwinSupply::Wait::never, false);
    if (!is_new && is_time_to_catch_up_) catch_up(Urgency::now);
  }
  if (has_waited_) has_waited_ = false;
  if (!has_launched_) has_launched_ = true;
}

void Echoes::before_change(bool waits_for_gpu) {
  if (!has_offer_) return;
  const std::lock_guard hold(mutex_);
  settle(TwinSupply::Wait::if_it_holds_time, waits_for_gpu);
}

void Echoes::before_harmless_call() {
  if (has_waited_) before_change(false);
}

void Echoes::on_program_waited() { has_waited_ = true; }

void Echoes::pause() {
  const std::lock_guard hold(mutex_);
  ++pauses_;
}

void Echoes::on_beat() {
  const std::unique_lock hold(mutex_, std::try_to_lock);
  const uint64_t now_ns = wire::monotonic_ns();
  // Beats also come at the program's waits.
  if (!hold || now_ns < last_beat_ns_ + second_ns / 2) return;
  last_beat_ns_ = now_ns;
  if (has_launched_.exchange(false)) {
    if (busy_since_ns_ == 0) busy_since_ns_ = now_ns;
    is_time_to_catch_up_ = now_ns >= busy_since_ns_ + second_ns / 2;
    return;
  }
  busy_since_ns_ = 0;
  is_time_to_catch_up_ = false;
  if (has_offer_ && has_waited_ && functions_.describe(*offer_.function, TwinSupply::Wait::never))
    settle(TwinSupply::Wait::never, false);
  catch_up(Urgency::if_idle);
}

void Echoes::finish(CUcontext context) {
  constexpr std::chrono::seconds patience_with_a_pause{2};
  std::unique_lock hold(mutex_);
  for (const auto start = steady_clock::now(); pauses_ != 0 && steady_clock::now() < start + patience_with_a_pause;) {
    hold.unlock();
    std::this_thread::sleep_for(milliseconds(1));
    hold.lock();
  }
  if (offer_.function && (context == nullptr || offer_.function->context == context))
    settle(TwinSupply::Wait::if_it_holds_time, true);
  catch_up(Urgency::last_chance, context);
}

// Under the lock. The functions with the most time go first.
void Echoes::catch_up(Urgency urgency, CUcontext context) {
  is_time_to_catch_up_ = false;
  if (pauses_ != 0) return;
  const bool is_last = urgency == Urgency::last_chance;
  std::set<CUcontext> busy;
  std::vector<std::shared_ptr<Function>> functions = functions_.wanted();
  std::erase_if(functions, [&](auto& function) { return context != nullptr && function->context != context; });
  for (std::set<CUcontext> drained; const std::shared_ptr<Function>& function : functions) {
    // Only launches that have ended have a time to go by.
    if (is_last && drained.insert(function->context).second && !idle_.run(function->context, true, [] {}))
      busy.insert(function->context);
  }
  cupti_.flush_activity(0);
  std::multimap<uint64_t, std::shared_ptr<Function>, std::greater<>> by_time;
  for (std::shared_ptr<Function>& function : functions) {
    if (const uint64_t total_ns = function->schedule->total_ns(); total_ns != 0)
      by_time.emplace(total_ns, std::move(function));
  }
  const steady_clock::time_point start = steady_clock::now();
  uint32_t negligible = 0;
  for (const auto& [total_ns, function] : by_time) {
    const milliseconds left = (is_last ? patience_for(supply_.share_of(total_ns)) : longest_catching_up) -
                              std::chrono::duration_cast<milliseconds>(steady_clock::now() - start);
    if (left.count() <= 0 || negligible == most_negligible_at_the_end) break;
    if (busy.contains(function->context) || !functions_.describe_within(*function, is_last ? left : milliseconds(0)) ||
        function->echoing != Echoing::at_any_time)
      continue;
    const std::vector<std::shared_ptr<Series>> launches = function->schedule->uncounted();
    if (launches.empty()) continue;
    if (is_last && supply_.share_of(total_ns) < negligible_share) ++negligible;
    if (!idle_.run(function->context, urgency != Urgency::if_idle, [&] { run(*function, launches, nullptr); }))
      busy.insert(function->context);
  }
}

}  // namespace warpsight::agent
