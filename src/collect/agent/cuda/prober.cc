#include "collect/agent/cuda/prober.h"

#include <bit>

#include "collect/agent/cuda/steering_data.h"

namespace warpsight::agent {
namespace {

// For so many launches of a kernel that only a twin can count, each choice knows the times of all that have ended.
constexpr uint64_t launches_followed_closely = 256;

}  // namespace

Prober::Choice Prober::swap_in(const std::shared_ptr<Function>& function, Functions::Probed launch,
                               Handling& handling) {
  launch.times_put_away = function->times_put_away;
  CUfunction twin = functions_.twin_of(function);
  if (twin == nullptr || !functions_.begin_probed_launch(*function, launch)) return {};
  handling.kind.reading = launch.reading;
  return {twin, function};
}

Prober::Choice Prober::spare(const std::shared_ptr<Function>& function, const Functions::Probed& launch,
                             Schedule::Need need, Handling& handling) {
  if (!need.is_new) {
    const bool may_wait = need.may_be_probed && std::has_single_bit(function->schedule->launches());
    functions_.describe(*function, may_wait ? TwinSupply::Wait::if_it_holds_time : TwinSupply::Wait::never);
  }
  const Echoing echoing = function->echoing;
  if (launch.series->has_arguments && echoing != Echoing::never) {
    if (echoing == Echoing::at_any_time) return {};
    if (echoing == Echoing::unknown || finds_data_unchanged(function->description.echo, launch.arguments))
      return {.offer = Echoes::Offer{function, launch.series, launch.arguments, need.may_be_probed || need.has_none}};
  }
  if (!need.may_be_probed || !function->is_described()) return {};
  Choice choice = swap_in(function, launch, handling);
  // A want of room is cheap to look at again.
  if (choice.twin == nullptr && (function->has_loaded_twin || function->was_postponed)) function->schedule->on_missed();
  return choice;
}

Prober::Choice Prober::choose(const std::shared_ptr<Function>& function, const LaunchCall& launch, Handling& handling) {
  static thread_local wire::Blob arguments;
  Schedule& schedule = *function->schedule;
  handling.schedule = function->schedule;
  handling.series = Functions::series_of(*function, launch.shape, launch.parameters, launch.extra, arguments);
  follow_pointers(arguments, handling.origin);
  if (has_new_times_ && function->is_described() && function->echoing != Echoing::at_any_time &&
      schedule.launches() < launches_followed_closely && has_new_times_.exchange(false))
    cupti_.flush_activity(0);
  Schedule::Need need = schedule.on_launch(*handling.series);
  need.may_be_probed &= !launch.is_made;
  Functions::Probed probed{handling.series, arguments, launch.stream};
  if (probing_ == wire::Probing::sparing) {
    echoes_.before_launch(handling.series.get(), need.is_new);
    return need.wants_counts && function->is_wanted ? spare(function, probed, need, handling) : Choice();
  }
  if (launch.is_made) return {};
  const bool always = probing_ == wire::Probing::always;
  // If both are due, the counts have the next launch.
  if (const std::shared_ptr<Function>& timed = function->for_timelines; timed && timed->is_wanted) {
    const std::shared_ptr<Series> series = timed->schedule->series_of(launch.shape, 0, nullptr);
    if (timed->schedule->on_launch(*series).is_due_eagerly() || always) {
      if (Choice choice = swap_in(timed, {series, arguments, launch.stream, false}, handling); choice.twin != nullptr) {
        handling.schedule = nullptr;
        return choice;
      }
    }
  }
  probed.is_apart = need.is_due_eagerly();
  if (const std::shared_ptr<Function> refined = always ? functions_.refinement_of(*function) : nullptr) {
    if (Choice choice = swap_in(refined, probed, handling); choice.twin != nullptr) return choice;
  }
  return function->is_wanted && (always || probed.is_apart) ? swap_in(function, probed, handling) : Choice();
}

}  // namespace warpsight::agent
