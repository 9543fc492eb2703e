#include "collect/agent/cuda/replayer.h"

#include <bit>

namespace warpsight::agent {
namespace {

constexpr std::chrono::milliseconds patience_with_other_threads{1000};
constexpr std::chrono::milliseconds patience_once_lost{10};

}  // namespace

bool Replayer::begin(Function& function, bool cooperative) {
  if (!is_on_ || !function.may_be_replayed) return false;
  const uint64_t launch = ++function.seen_by_replayer;
  if (!std::has_single_bit(launch) || !gate_.shut(patience_with_other_threads)) return false;
  try {
    // The recorder needs the times so far. And a kernel that is still running may be waiting for this one, while a
    // replay would wait for it.
    const bool is_idle = launch_log_.wait_until_idle(patience_);
    if (!is_idle) patience_ = patience_once_lost;
    const wire::ReplayAnswer answer =
        link_.ask<wire::ReplayAnswer>(wire::ReplayQuestion{function.id, launch, cooperative, is_idle})
            .value_or(wire::ReplayAnswer());
    function.may_be_replayed = answer.ask_again;
    if (answer.now) {
      if (reader_ && context_ != function.context) {
        const ContextScope scope(context_);
        reader_->release();
        reader_.reset();
      }
      const ContextScope scope(context_ = function.context);
      if (!reader_) reader_.emplace(cupti_, context_, usual_, named_);
      reader_->begin();
      return true;
    }
  } catch (const std::exception& error) {
    give_up(error);
  }
  gate_.open();
  return false;
}

void Replayer::end(const Function& function, const Shape& shape) {
  try {
    const ContextScope scope(context_);
    if (reader_)
      link_.send(wire::Metrics{function.id, shape.grid, shape.block, shape.dynamic_shared_bytes, reader_->end()});
    // Its record never gets a time, and would hold back all later ones. Nothing else is under way.
    cupti_.flush_activity(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  } catch (const std::exception& error) {
    give_up(error);
  }
  gate_.open();
}

void Replayer::release() {
  if (usual_.empty()) return;
  const LaunchGate::Hold alone(gate_, patience_with_other_threads);
  if (!alone || !reader_) return;
  const ContextScope scope(context_);
  reader_->release();
  reader_.reset();
}

void Replayer::give_up(const std::exception& error) {
  is_on_ = false;
  link_.send(wire::Denied{"counters", error.what()});
}

}  // namespace warpsight::agent
