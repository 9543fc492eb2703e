#include "collect/agent/cuda/stall_sampler.h"

#include <span>

#include "collect/agent/cuda/counter_claim.h"
#include "collect/agent/cuda/own_thread.h"

namespace warpsight::agent {
namespace {

constexpr uint32_t longest_period_exponent = 31;
constexpr uint64_t between_tries_ns = 100'000'000;
// A stop and the next start take a tenth of a second.
constexpr uint32_t free_stops_for_graphs = 8;
constexpr uint64_t between_stops_for_graphs_ns = 3'000'000'000;
constexpr uint64_t between_shipments_ns = 1'000'000'000;
// In the host's memory. Setting it up takes half a millisecond a megabyte, and what is in it must be decoded at a stop.
constexpr size_t hardware_buffer_bytes = size_t{16} << 20;
constexpr uint64_t longest_unused_ns = 30'000'000'000;
constexpr uint32_t decoder_sleep_ms = 10;
// What does not fit when sampling stops is lost. Pages that are not written cost nothing.
constexpr size_t most_instructions = size_t{1} << 16;
constexpr uint64_t most_gpu_bytes = 64 * mib;
constexpr std::chrono::seconds patience_for_memory{10};

// CUPTI steps through its rows by the size that they have in its own release. They grew with CUDA 12.4.
size_t bytes_of_a_row(const Cupti& cupti) {
  constexpr uint32_t version_of_cuda_12_4 = 22;
  uint32_t version = 0;
  cupti.check(cupti.get_version(&version), "sample stalls");
  return version < version_of_cuda_12_4 ? 56 : 64;
}

template <class T>
std::unique_ptr<T, decltype(&std::free)> untouched_array(size_t size) {
  std::unique_ptr<T, decltype(&std::free)> array(static_cast<T*>(std::calloc(size, sizeof(T))), &std::free);
  if (!array) throw std::bad_alloc();
  return array;
}

// CUPTI sets up its buffers, and the sampler its hardware, in the first launch that they see.
void launch_empty_kernel(CUcontext context) {
  const Driver& driver = Driver::get();
  const ContextScope scope(context);
  const ModuleWatch::OwnLoad ignored;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUstream stream = nullptr;
  if (driver.load_module(&module, ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }") !=
      CUDA_SUCCESS)
    return;
  if (driver.module_function(&function, module, "idle") == CUDA_SUCCESS &&
      driver.create_stream(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS) {
    driver.launch(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
    driver.wait_for_stream(stream);
    driver.destroy_stream(stream);
  }
  driver.unload_module(module);
}

}  // namespace

// Sampling in one context, from its start to its end.
class StallSampler::Session {
 public:
  Session(Link& link, const Cupti& cupti, CUcontext context) : link_(link), cupti_(cupti), context_(context) {}

  bool has_counters() const { return claim_->holds(); }
  void give_up_counters() { claim_.reset(); }
  bool is_enabled() const { return is_enabled_; }

  Holding holding;

  void start(uint32_t period_exponent) {
    CUpti_PCSamplingEnableParams enabling{CUpti_PCSamplingEnableParamsSize, nullptr, context_};
    check(cupti_.enable_sampling(&enabling));
    is_enabled_ = true;
    try {
      list_reasons();
      configure(period_exponent);
    } catch (const std::exception&) {
      disable();
      throw;
    }
  }

  // False if the hardware's buffer is full, after which no sample is taken.
  bool ship() {
    send();
    for (;;) {
      CUpti_PCSamplingGetDataParams request{CUpti_PCSamplingGetDataParamsSize, nullptr, context_, &data_};
      const CUptiResult result = cupti_.get_samples(&request);
      if (result != CUPTI_SUCCESS || data_.totalNumPcs == 0) return result != CUPTI_ERROR_OUT_OF_MEMORY;
      send();
    }
  }

  bool stop() {
    const bool had_room = ship();
    disable();
    send();
    return had_room && data_.hardwareBufferFull == 0;
  }

 private:
  void check(CUptiResult result) const { cupti_.check(result, "sample stalls"); }

  void disable() {
    CUpti_PCSamplingDisableParams disabling{CUpti_PCSamplingDisableParamsSize, nullptr, context_};
    is_enabled_ = cupti_.disable_sampling(&disabling) != CUPTI_SUCCESS;
  }

  CUpti_PCSamplingPCData& row(size_t index) {
    return *reinterpret_cast<CUpti_PCSamplingPCData*>(rows_.data() + index * row_bytes_);
  }

  void list_reasons() {
    size_t count = 0;
    CUpti_PCSamplingGetNumStallReasonsParams counting{CUpti_PCSamplingGetNumStallReasonsParamsSize, nullptr, context_,
                                                      &count};
    check(cupti_.count_stall_reasons(&counting));
    if (count == 0) throw std::runtime_error("cannot sample stalls: CUPTI knows no reasons for this GPU and driver");
    std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> texts(count);
    std::vector<char*> names(count);
    std::ranges::transform(texts, names.begin(), [](auto& text) { return text.data(); });
    reason_numbers_.resize(count);
    CUpti_PCSamplingGetStallReasonsParams listing{
        CUpti_PCSamplingGetStallReasonsParamsSize, nullptr, context_, count, reason_numbers_.data(), names.data()};
    check(cupti_.list_stall_reasons(&listing));
    reasons_.assign(names.begin(), names.end());
  }

  void configure(uint32_t period_exponent) {
    tallies_ = untouched_array<CUpti_PCSamplingStallReason>(most_instructions * reasons_.size());
    for (size_t index = 0; index < most_instructions; ++index) {
      row(index).size = row_bytes_;
      row(index).stallReason = tallies_.get() + index * reasons_.size();
    }
    data_.pPcData = &row(0);
    std::vector<CUpti_PCSamplingConfigurationInfo> settings;
    const auto add = [&](CUpti_PCSamplingConfigurationAttributeType type) -> auto& {
      return settings.emplace_back(CUpti_PCSamplingConfigurationInfo{type}).attributeData;
    };
    add(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON).stallReasonData = {reasons_.size(),
                                                                                   reason_numbers_.data()};
    add(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {&data_};
    add(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {period_exponent};
    add(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
        CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
    add(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE).hardwareBufferSizeData = {
        hardware_buffer_bytes};
    add(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_WORKER_THREAD_PERIODIC_SLEEP_SPAN)
        .workerThreadPeriodicSleepSpanData = {decoder_sleep_ms};
    CUpti_PCSamplingConfigurationInfoParams configuration{CUpti_PCSamplingConfigurationInfoParamsSize, nullptr,
                                                          context_, settings.size(), settings.data()};
    check(cupti_.configure_sampling(&configuration));
  }

  void send() {
    if (data_.totalNumPcs == 0) return;
    std::map<std::pair<uint64_t, std::string_view>, wire::Stalls::Function> functions;
    for (size_t index = 0; index < data_.totalNumPcs; ++index) {
      const CUpti_PCSamplingPCData& found = row(index);
      if (found.functionName == nullptr) continue;
      wire::Stalls::Function& function = functions[{uint64_t{found.cubinCrc}, found.functionName}];
      for (const CUpti_PCSamplingStallReason& tally : std::span(found.stallReason, found.stallReasonCount)) {
        const auto reason = std::ranges::find(reason_numbers_, uint32_t{tally.pcSamplingStallReasonIndex});
        if (reason == reason_numbers_.end() || tally.samples == 0) continue;
        function.rows.push_back({static_cast<uint32_t>(found.pcOffset),
                                 static_cast<uint32_t>(reason - reason_numbers_.begin()), tally.samples});
      }
    }
    data_.totalNumPcs = 0;
    wire::Stalls message{reasons_};
    for (auto& [key, function] : functions)
      message.functions.push_back({key.first, std::string(key.second), std::move(function.rows)});
    link_.send(std::move(message));
  }

  Link& link_;
  const Cupti& cupti_;
  CUcontext context_;
  std::unique_ptr<CounterClaim> claim_ = std::make_unique<CounterClaim>();
  std::vector<std::string> reasons_;
  std::vector<uint32_t> reason_numbers_;
  bool is_enabled_ = false;
  size_t row_bytes_ = bytes_of_a_row(cupti_);
  std::vector<std::byte> rows_{most_instructions * row_bytes_ + sizeof(CUpti_PCSamplingPCData)};
  std::unique_ptr<CUpti_PCSamplingStallReason, decltype(&std::free)> tallies_{nullptr, &std::free};
  CUpti_PCSamplingData data_{sizeof(CUpti_PCSamplingData), most_instructions};
};

void StallSampler::EndSession::operator()(Session* session) const {
  session->give_up_counters();
  if (!session->is_enabled()) delete session;
}

StallSampler::StallSampler(Link& link, const Cupti& cupti, LaunchLog& launch_log, LaunchGate& gate, IdleContext& idle,
                           const Captures& captures, const wire::Settings& settings)
    : link_(link),
      cupti_(cupti),
      launch_log_(launch_log),
      gate_(gate),
      idle_(idle),
      captures_(captures),
      period_exponent_(settings.stall_period_exponent),
      brief_period_exponent_(settings.brief_stall_period_exponent) {}

StallSampler::~StallSampler() = default;

// Asking may wait for the GPU, so that is done at the first launch of all, and later only if nothing runs.
void StallSampler::check_hardware(CUcontext context) {
  if (!has_launched_.exchange(true) || (has_sampled_ && launch_log_.wait_until_idle({})))
    available_counters(cupti_, context, "sample stalls");
}

void StallSampler::open_session(CUcontext context) {
  const std::lock_guard hold(mutex_);
  if (period_exponent_ == 0 || captures_.is_under_way()) return;
  if (!sessions_.contains(context)) {
    const ContextScope scope(context);
    std::unique_ptr<Session, EndSession> session(new Session(link_, cupti_, context));
    if (!session->has_counters() && !sessions_.empty()) {
      waiting_context_ = context;
      return;
    }
    cupti_.check(session->has_counters() ? CUPTI_SUCCESS : CUPTI_ERROR_HARDWARE_BUSY, "sample stalls");
    check_hardware(context);
    const uint32_t brief = brief_period_exponent_;
    session->holding.measure(most_gpu_bytes, [&] { session->start(brief != 0 ? brief : period_exponent_.load()); });
    if (session->holding.bytes() != 0) has_taken_memory_ = true;
    sessions_[context] = std::move(session);
  }
  newest_context_ = context;
  is_on_ = has_sampled_ = true;
  Holding::note_taking();
}

// False if the GPU stayed busy. Later tries then do not wait.
bool StallSampler::start(CUcontext context) {
  if (const std::lock_guard hold(mutex_); sessions_.contains(context)) {
    newest_context_ = context;
    return true;
  }
  if (wire::monotonic_ns() < paused_until_ns_ || captures_.is_under_way()) return false;
  const uint64_t put_off_ns = start_put_off_ns_;
  if (put_off_ns != 0 && wire::monotonic_ns() < put_off_ns + between_tries_ns) return false;
  const bool was_idle = idle_.run(context, put_off_ns == 0, [&] {
    open_session(context);
    run_on_own_thread([&] { launch_empty_kernel(context); });
  });
  start_put_off_ns_ = was_idle ? 0 : wire::monotonic_ns();
  return was_idle;
}

void StallSampler::start_early(CUcontext context) {
  try {
    if (period_exponent_ != 0 && start(context)) last_need_ns_ = started_early_ns_ = wire::monotonic_ns();
  } catch (const std::exception& error) {
    if (period_exponent_.exchange(0) != 0) link_.send(wire::Denied{"stalls", error.what()});
  }
  if (!is_on_) idle_.run(context, false, [&] { run_on_own_thread([&] { launch_empty_kernel(context); }); });
}

void StallSampler::stop_if_unused() {
  const uint64_t started_ns = started_early_ns_;
  if (started_ns != 0 && wire::monotonic_ns() > started_ns + longest_unused_ns)
    stop_unless_capturing(Backoff::least_patience);
}

void StallSampler::expect_long_kernels() {
  if (brief_period_exponent_.exchange(0) != 0) has_stale_period_ = true;
  stop_if_period_is_stale();
}

void StallSampler::stop_if_period_is_stale() {
  if (has_stale_period_ && !captures_.is_under_way() && has_stale_period_.exchange(false))
    stop_unless_capturing(Backoff::least_patience);
}

bool StallSampler::before_launch(CUcontext context, std::atomic<uint32_t>* launches) {
  if (started_early_ns_ != 0) started_early_ns_ = 0;
  stop_if_period_is_stale();
  const bool is_needed = launches != nullptr && *launches < launches_to_sample && context != waiting_context_;
  if (!is_needed || overflowed_ns_ != 0) stop_if_sampled_enough(tries_at_launches_, tries_at_launches_.patience());
  try {
    if (period_exponent_ != 0 && is_needed) {
      if (context != newest_context_ && !start(context)) return false;
      if (overflowed_ns_ == 0) ++*launches;
      needed_launch_may_run_ = true;
      last_need_ns_ = wire::monotonic_ns();
    } else if (period_exponent_ != 0 && !has_launched_ && !captures_.is_under_way()) {
      const ContextScope scope(context);
      check_hardware(context);
      if (const std::lock_guard hold(mutex_); sessions_.empty()) end_profiler(cupti_);
    }
  } catch (const std::exception& error) {
    if (period_exponent_.exchange(0) != 0) link_.send(wire::Denied{"stalls", error.what()});
  }
  return is_on_ && overflowed_ns_ == 0 && context != waiting_context_;
}

void StallSampler::stop_if_sampled_enough(Backoff& tries, std::chrono::milliseconds patience) {
  if (!is_on_ || started_early_ns_ != 0 || captures_.is_under_way()) return;
  const uint64_t now_ns = wire::monotonic_ns();
  if ((overflowed_ns_ == 0 && now_ns < last_need_ns_ + lull_ns_) || !tries.take_turn(now_ns)) return;
  // A lull begins when the launches that were needed have ended, or each launch of a long kernel would pay for a start.
  if (needed_launch_may_run_ && overflowed_ns_ == 0) {
    const LaunchGate::Hold alone(gate_, patience);
    const bool have_ended = alone && launch_log_.wait_until_idle(patience);
    tries.note(have_ended, wire::monotonic_ns());
    if (!have_ended) return;
    needed_launch_may_run_ = false;
    last_need_ns_ = wire::monotonic_ns();
    return;
  }
  stop_unless_capturing(patience);
  tries.note(!is_on_, wire::monotonic_ns());
  if (!is_on_) lull_ns_ = 2 * lull_ns_;
}

bool StallSampler::stop_for_a_graph(uint64_t unneeded_since_ns) {
  const uint64_t now_ns = wire::monotonic_ns();
  if (!is_on_ || last_need_ns_ >= unneeded_since_ns || now_ns < next_stop_for_a_graph_ns_ ||
      !tries_at_launches_.take_turn(now_ns))
    return !is_on_;
  stop_unless_capturing(tries_at_launches_.patience());
  tries_at_launches_.note(!is_on_, wire::monotonic_ns());
  if (!is_on_ && ++stops_for_graphs_ >= free_stops_for_graphs)
    next_stop_for_a_graph_ns_ = now_ns + between_stops_for_graphs_ns;
  return !is_on_;
}

void StallSampler::ship() {
  const std::unique_lock hold(mutex_, std::try_to_lock);
  if (!hold) return;
  for (const auto& [context, session] : sessions_) {
    if (!session->ship() && overflowed_ns_ == 0) overflowed_ns_ = wire::monotonic_ns();
  }
}

void StallSampler::end_sessions(std::chrono::milliseconds patience, CUcontext context, bool is_urgent) {
  if (!is_on_) return;
  if (const std::lock_guard hold(mutex_); context != nullptr && !sessions_.contains(context)) return;
  const LaunchGate::Hold alone(gate_, patience);
  const bool is_capturing = captures_.is_under_way();
  if (!alone || (is_capturing && !is_urgent) || !launch_log_.wait_until_idle(patience, context)) return ship();
  const std::lock_guard hold(mutex_);
  bool had_room = true;
  newest_context_ = waiting_context_ = nullptr;
  while (context != nullptr ? sessions_.contains(context) : !sessions_.empty()) {
    const auto session = context != nullptr ? sessions_.extract(context) : sessions_.extract(sessions_.begin());
    is_on_ = !sessions_.empty();
    const ContextScope scope(session.key());
    had_room &= session.mapped()->stop();
  }
  if (sessions_.empty() && !is_capturing) end_profiler(cupti_);
  const uint64_t overflowed_ns = overflowed_ns_ != 0 ? overflowed_ns_.exchange(0) : wire::monotonic_ns();
  if (had_room || brief_period_exponent_.exchange(0) != 0) return;
  if (period_exponent_ != 0) period_exponent_ = std::min(period_exponent_ + 2, longest_period_exponent);
  if (last_need_ns_ + between_shipments_ns < overflowed_ns) return;
  link_.send(wire::Remark{"stalls-dropped",
                          "stalls came faster than they could be decoded, so some launches have no samples; a longer "
                          "--stall-period avoids that"});
}

void StallSampler::forget(CUcontext context) {
  if (!is_on_) return;
  const std::lock_guard hold(mutex_);
  sessions_.erase(context);
  newest_context_ = waiting_context_ = nullptr;
  is_on_ = !sessions_.empty();
}

uint64_t StallSampler::give_back(uint64_t wanted) {
  if (!is_on_ || !has_taken_memory_) return boundless_bytes;
  uint64_t least_free = boundless_bytes;
  std::vector<CUcontext> too_full;
  std::unique_lock hold(mutex_);
  for (const auto& [context, session] : sessions_) {
    const ContextScope scope(context);
    const uint64_t free = free_gpu_bytes();
    if (free >= wanted) least_free = std::min(least_free, free);
    if (free < wanted) too_full.push_back(context);
  }
  hold.unlock();
  if (!too_full.empty()) paused_until_ns_ = wire::monotonic_ns() + lull_ns_.exchange(2 * lull_ns_);
  for (CUcontext context : too_full) stop(patience_for_memory, context);
  return least_free;
}

uint64_t StallSampler::held_bytes(CUdevice device) {
  if (!is_on_ || !has_taken_memory_) return 0;
  uint64_t bytes = 0;
  const std::lock_guard hold(mutex_);
  for (const auto& [context, session] : sessions_) bytes += session->holding.bytes_on(device);
  return bytes;
}

}  // namespace warpsight::agent
