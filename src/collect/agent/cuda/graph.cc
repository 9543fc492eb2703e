#include "collect/agent/cuda/graph.h"

namespace warpsight::agent {
namespace {

// Some programs update a graph before each replay. It is then read only when one of the kernels that it had is due.
constexpr uint64_t changes_read_at_once = 64;
constexpr uint64_t replays_that_may_wait = 4;
// A prime, so that it does not keep step with a cycle of the program's.
constexpr uint64_t replays_to_one_timed_by_kernel = 37;
constexpr uint64_t replays_between_early_looks = 4;

}  // namespace

std::shared_ptr<Function> Graph::function_of(const CUDA_KERNEL_NODE_PARAMS& node, CUcontext context) {
  const std::shared_ptr<Function> function =
      functions_.find(node.ctx != nullptr ? node.ctx : context,
                      node.func != nullptr ? node.func : reinterpret_cast<CUfunction>(node.kern), nullptr);
  return function && function->for_timelines && is_for_timelines_ ? function->for_timelines : function;
}

void Graph::discard_twins() {
  // One that is running is freed when it ends.
  if (with_twins_ != nullptr) Driver::get().destroy_executable(std::exchange(with_twins_, nullptr));
}

void Graph::follow(const std::function<void(std::optional<ShadowGraph>&)>& change) {
  discard_twins();
  changed_ = true;
  sample_ = std::make_shared<GraphSample>();
  replays_since_change_ = unsteady_replays_ = 0;
  if (shadow_) kernels_ = nullptr;
  try {
    change(shadow_);
  } catch (const std::exception& error) {
    shadow_.reset();
    why_timed_only_ = std::string("it is in a CUDA graph that is timed only: ") + error.what();
  }
  if (shadow_ || why_timed_only_.empty()) return;
  nodes_.clear();
  uses_.clear();
  kernels_ = std::make_shared<GraphKernels>(GraphKernels{{}, 0, why_timed_only_});
}

void Graph::read_for_echoes(CUgraph source, CUcontext context) {
  if (shadow_ || context == nullptr || functions_.probing() != wire::Probing::sparing) return;
  const ContextScope scope(context);
  take_kernels(kernels_in(source), context);
  for (const auto& [id, use] : uses_) functions_.note_not_probed(*use.function, why_timed_only_);
}

void Graph::release() {
  discard_twins();
  shadow_.reset();
  if (last_replay_ != nullptr) Driver::get().destroy_event(std::exchange(last_replay_, nullptr));
}

void Graph::read_kernels(CUcontext context) { take_kernels(shadow_->kernels(), context); }

void Graph::take_kernels(const std::vector<CUDA_KERNEL_NODE_PARAMS>& kernels, CUcontext context) {
  nodes_.clear();
  uses_.clear();
  wire::Blob arguments;
  for (const CUDA_KERNEL_NODE_PARAMS& kernel : kernels) {
    Node& node = nodes_.emplace_back();
    const std::shared_ptr<Function> function = function_of(kernel, context);
    if (!function) continue;
    node.use = &uses_.try_emplace(function->id, Use{function}).first->second;
    node.series = function->is_for_timelines
                      ? function->schedule->series_of(shape_of(kernel), 0, nullptr)
                      : Functions::series_of(*function, shape_of(kernel), kernel.kernelParams, kernel.extra, arguments);
    auto& all = node.use->series;
    const auto same = std::ranges::find(all, node.series, [](auto& one) { return one.first; });
    ++(same != all.end() ? *same : all.emplace_back(node.series, 0)).second;
  }
  // Times cannot say yet which matter, and the larger launches are the likelier.
  for (auto& [id, use] : uses_)
    std::ranges::stable_sort(use.series, std::greater(),
                             [](auto& one) { return one.first->shape.threads() * one.second; });
  publish_kernels();
  changed_ = false;
}

void Graph::publish_kernels() {
  GraphKernels kernels{{},
                       shadow_ ? nodes_.size() : 0,
                       shadow_
                           ? "it is in a CUDA graph that may change its constants, or on another GPU than the graph's"
                           : why_timed_only_};
  for (const auto& [use, series, is_swapped] : nodes_) {
    if (use == nullptr) continue;
    const Function& function = *use->function;
    GraphKernels::Nodes& alike = kernels.by_record[{function.name, series->shape}];
    alike.push_back({use->stays_untouched ? GraphKernels::untouched : function.id, series,
                     function.is_for_timelines ? nullptr : function.schedule, is_swapped, use->reading});
    if (alike.back().function == alike.front().function) continue;
    for (GraphKernels::Kernel& kernel : alike) kernel.function = GraphKernels::ambiguous;
  }
  kernels_ = std::make_shared<GraphKernels>(std::move(kernels));
}

void Graph::prepare_twins(CUcontext context) {
  const bool swaps_all = functions_.probing() == wire::Probing::always;
  for (auto& [id, use] : uses_) {
    const uint32_t times_put_away = use.function->times_put_away;
    if (std::exchange(use.times_put_away, times_put_away) != times_put_away) discard_twins();
    CUfunction twin = use.due ? functions_.twin_of(use.function) : nullptr;
    if (std::exchange(use.twin, twin) != twin || (twin != nullptr && !swaps_all && use.due != use.swapped))
      discard_twins();
  }
  if (with_twins_ != nullptr || std::ranges::none_of(uses_, [](auto& use) { return use.second.twin != nullptr; }))
    return;
  // An executable takes memory again as it is first launched, and that launch is the program's.
  if (free_gpu_bytes() < bytes_for_code) return;
  for (auto& [id, use] : uses_) std::tie(use.swapped, use.totals) = std::pair(nullptr, Twin::Totals());
  size_t index = 0;
  with_twins_ = shadow_->instantiate([&](const CUDA_KERNEL_NODE_PARAMS& kernel, bool after_copies) -> CUfunction {
    Node& node = nodes_.at(index++);
    node.is_swapped = false;
    if (node.use == nullptr || node.use->twin == nullptr) return nullptr;
    Use& use = *node.use;
    const Function& function = *use.function;
    if (function_of(kernel, context) != use.function || shape_of(kernel) != node.series->shape)
      throw std::runtime_error("its copy has its kernels in another order");
    // All of a twin's nodes would record their times in one buffer, so only one gets it.
    if (function.is_for_timelines ? use.swapped || node.series != use.due : !swaps_all && node.series != use.due)
      return nullptr;
    // A twin gets its constants before the replay, on the replay's stream.
    use.stays_untouched = function.context != context || (after_copies && function.twin->has_constants());
    if (use.stays_untouched) return nullptr;
    node.is_swapped = true;
    use.swapped = use.due;
    use.totals = {use.totals.launches + 1, use.totals.threads + node.series->shape.threads()};
    return use.twin;
  });
  publish_kernels();
}

// Counts the function's launches in so many replays.
std::shared_ptr<Series> Graph::due_series(Use& use, uint64_t replays) {
  Function& function = *use.function;
  const wire::Probing probing = functions_.probing();
  std::shared_ptr<Series> due;
  for (const auto& [series, nodes] : use.series) {
    const Schedule::Need need = function.schedule->on_launch(*series, nodes * replays);
    const bool is_due = probing == wire::Probing::sparing ? need.may_be_probed : need.is_due_eagerly();
    if (!due && (is_due || probing == wire::Probing::always)) due = series;
  }
  if (!due || use.stays_untouched || !function.is_wanted) return nullptr;
  if (probing != wire::Probing::sparing) return due;
  const bool may_wait = replays_in_window_ <= replays_that_may_wait;
  if (!functions_.describe(function, may_wait ? TwinSupply::Wait::if_it_holds_time : TwinSupply::Wait::never))
    return nullptr;
  return function.echoing == Echoing::at_any_time && due->has_arguments ? nullptr : due;
}

// A graph of thousands of kernels is replayed thousands of times, so its needs are looked at ever more seldom.
bool Graph::should_probe(CUcontext context) {
  if (changed_ && (uses_.empty() || ++changes_ <= changes_read_at_once)) read_kernels(context);
  if (replays_in_window_ < next_look_) return false;
  const uint64_t replays = replays_in_window_ - std::exchange(replays_looked_at_, replays_in_window_);
  const auto find_due = [&](uint64_t new_replays) {
    for (auto& [id, use] : uses_) use.due = due_series(use, new_replays);
    return std::ranges::any_of(uses_, [](auto& use) { return use.second.due != nullptr; });
  };
  bool probes = find_due(replays);
  if (probes && changed_) {
    read_kernels(context);
    probes = find_due(1);
  }
  next_look_ = replays_in_window_ + 1 + (probes ? 0 : replays_in_window_ / 4);
  return probes;
}

bool Graph::begin_launches(CUstream stream) {
  const bool is_apart = functions_.probing() != wire::Probing::always;
  bool has_new_readings = false;
  for (auto entry = uses_.begin(); entry != uses_.end(); ++entry) {
    Use& use = entry->second;
    if (!use.swapped) continue;
    if (Functions::Probed launch{use.swapped, use.swapped->arguments, stream, is_apart, use.times_put_away};
        functions_.begin_probed_launch(*use.function, launch)) {
      has_new_readings |= std::exchange(use.reading, launch.reading) != launch.reading;
      continue;
    }
    for (auto begun = uses_.begin(); begun != entry; ++begun) {
      if (begun->second.swapped) functions_.end_probed_launch(*begun->second.function, {}, stream);
    }
    return false;
  }
  if (has_new_readings) publish_kernels();
  return true;
}

CUgraphExec Graph::begin_replay(CUcontext context, CUstream stream, bool may_probe) {
  const ContextScope scope(context);
  const bool last_was_probed = std::exchange(probed_, false);
  bool probes = false;
  if (may_probe && ++replays_in_window_ == 2 && functions_.has_both_twins()) {
    is_for_timelines_ = false;
    changed_ = true;
    nodes_.clear();
    uses_.clear();
    discard_twins();
  }
  try {
    if (may_probe && shadow_ && should_probe(context)) {
      prepare_twins(context);
      probes = with_twins_ != nullptr;
    }
  } catch (const std::exception&) {
    follow([](auto&) { throw; });
  }
  // The driver runs an executable's replays one after another, on whatever streams, but knows of two here.
  if ((probes || last_was_probed) && last_replay_ != nullptr) Driver::get().stream_wait_event(stream, last_replay_, 0);
  probed_ = probes && begin_launches(stream);
  return probed_ ? with_twins_ : nullptr;
}

CUgraphExec Graph::instantiate_copy() const {
  try {
    return shadow_ ? shadow_->instantiate([](const CUDA_KERNEL_NODE_PARAMS&, bool) { return nullptr; }) : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

void Graph::keep_order(CUcontext context, CUstream stream, bool is_copy) {
  if ((!std::exchange(last_was_copy_, is_copy) && !is_copy) || last_replay_ == nullptr) return;
  const ContextScope scope(context);
  Driver::get().stream_wait_event(stream, last_replay_, 0);
}

bool Graph::is_due_for_a_sample() const { return replays_since_change_ % replays_to_one_timed_by_kernel == 0; }

bool Graph::count_replay_and_check_steady(const Cupti& cupti) {
  ++replays_since_change_;
  unsteady_replays_ = sample_->pattern.is_steady() ? 0 : unsteady_replays_ + 1;
  const bool is_early_look = unsteady_replays_ != 0 && unsteady_replays_ < replays_to_one_timed_by_kernel &&
                             unsteady_replays_ % replays_between_early_looks == 0;
  if (is_due_for_a_sample() || is_early_look) cupti.flush_activity(0);
  return sample_->pattern.is_steady();
}

void Graph::end_replay(CUstream stream, bool launched) {
  for (auto& [id, use] : uses_) {
    if (probed_ && use.swapped)
      functions_.end_probed_launch(*use.function, launched ? use.totals : Twin::Totals(), stream);
  }
  // Only this thread could free it, so it is kept only where each replay needs it and the GPU has room.
  if (with_twins_ != nullptr && (functions_.probing() != wire::Probing::always || free_gpu_bytes() < bytes_for_code))
    discard_twins();
  if (!shadow_) return;
  try {
    if (last_replay_ == nullptr)
      check(Driver::get().create_event(&last_replay_, CU_EVENT_DISABLE_TIMING), "order its replays");
    check(Driver::get().record_event(last_replay_, stream), "order its replays");
  } catch (const std::exception&) {
    follow([](auto&) { throw; });
  }
}

}  // namespace warpsight::agent
