#include "collect/agent/cuda/metrics.h"

#if __has_include(<cupti_range_profiler.h>)

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "collect/agent/cuda/counter_claim.h"

// Each of these calls takes one structure, which starts with its size and a null.
#define WARPSIGHT_PARAMETERS(type, ...) \
  type { type##_STRUCT_SIZE, nullptr, __VA_ARGS__ }

namespace warpsight::agent {

struct RangeProfiler {
  void* library;

  WARPSIGHT_IMPORT(chip_name, cuptiDeviceGetChipName);

  WARPSIGHT_IMPORT(open_chip, cuptiProfilerHostInitialize);
  WARPSIGHT_IMPORT(close_chip, cuptiProfilerHostDeinitialize);
  WARPSIGHT_IMPORT(base_metrics, cuptiProfilerHostGetBaseMetrics);
  WARPSIGHT_IMPORT(add_metrics, cuptiProfilerHostConfigAddMetrics);
  WARPSIGHT_IMPORT(schedule_size, cuptiProfilerHostGetConfigImageSize);
  WARPSIGHT_IMPORT(schedule, cuptiProfilerHostGetConfigImage);
  WARPSIGHT_IMPORT(evaluate, cuptiProfilerHostEvaluateToGpuValues);
  WARPSIGHT_IMPORT(enable, cuptiRangeProfilerEnable);
  WARPSIGHT_IMPORT(disable, cuptiRangeProfilerDisable);
  WARPSIGHT_IMPORT(data_size, cuptiRangeProfilerGetCounterDataSize);
  WARPSIGHT_IMPORT(clear_data, cuptiRangeProfilerCounterDataImageInitialize);
  WARPSIGHT_IMPORT(configure, cuptiRangeProfilerSetConfig);
  WARPSIGHT_IMPORT(start, cuptiRangeProfilerStart);
  WARPSIGHT_IMPORT(stop, cuptiRangeProfilerStop);
  WARPSIGHT_IMPORT(decode, cuptiRangeProfilerDecodeData);
};

struct MetricReader::State {
  // Returns the parameters, which have the results.
  template <class Parameters>
  Parameters call(CUptiResult (*function)(Parameters*), Parameters parameters) const {
    cupti.check(function(&parameters), "read counters");
    return parameters;
  }

  void identify_chip() {
    cupti.check(claim.holds() ? CUPTI_SUCCESS : CUPTI_ERROR_HARDWARE_BUSY, "read counters");
    available = available_counters(cupti, context, "read counters");
    CUdevice device = 0;
    check(Driver::get().context_device(&device), "read counters");
    chip_name = call(api.chip_name, WARPSIGHT_PARAMETERS(CUpti_Device_GetChipName_Params, static_cast<size_t>(device)))
                    .pChipName;
  }

  CUpti_Profiler_Host_Object* open_chip() const {
    return call(api.open_chip, WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_Initialize_Params,
                                                    CUPTI_PROFILER_TYPE_RANGE_PROFILER, chip_name, available.data()))
        .pHostObject;
  }

  // A set that has refused one metric takes no other, so each is tried in a set of its own.
  bool add(const std::string& metric) {
    if (std::ranges::count(names, metric) != 0) return true;
    const char* name = metric.c_str();
    auto trial = WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, open_chip(), &name, 1);
    const bool exists = api.add_metrics(&trial) == CUPTI_SUCCESS;
    call(api.close_chip, WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, trial.pHostObject));
    if (exists) names.push_back(metric);
    return exists;
  }

  // The name whose start is most like this one's, with a suffix that suits its kind.
  std::string nearest_to(std::string_view metric) const {
    constexpr std::array suffixes = {std::pair(CUPTI_METRIC_TYPE_COUNTER, ".sum"),
                                     std::pair(CUPTI_METRIC_TYPE_RATIO, ".pct"),
                                     std::pair(CUPTI_METRIC_TYPE_THROUGHPUT, ".avg.pct_of_peak_sustained_elapsed")};
    std::pair<ptrdiff_t, ptrdiff_t> best_likeness = {-1, 0};
    std::string best;
    for (const auto& [kind, suffix] : suffixes) {
      const auto all =
          call(api.base_metrics, WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, chip, kind));
      for (const std::string_view name : std::span(all.ppMetricNames, all.numMetrics)) {
        const std::pair likeness(std::ranges::mismatch(name, metric).in1 - name.begin(), -std::ssize(name));
        if (likeness > best_likeness) std::tie(best_likeness, best) = std::pair(likeness, std::string(name) + suffix);
      }
    }
    return best;
  }

  const Cupti& cupti;
  CUcontext context;
  RangeProfiler api{cupti.library};
  CounterClaim claim;
  std::vector<uint8_t> available;
  const char* chip_name = nullptr;
  CUpti_Profiler_Host_Object* chip = nullptr;
  std::vector<std::string> names;
  std::vector<const char*> name_pointers;
  std::vector<uint8_t> schedule;
  CUpti_RangeProfiler_Object* profiler = nullptr;
  std::vector<uint8_t> data;
};

MetricReader::MetricReader(const Cupti& cupti, CUcontext context, std::span<const std::string> usual,
                           std::span<const std::string> named)
    : state_(new State{cupti, context}) {
  State& own = *state_;
  if (own.api.enable == nullptr)
    throw std::runtime_error("cannot read counters: that needs CUPTI from CUDA 12.6 or later");
  own.identify_chip();
  own.chip = own.open_chip();
  for (const std::string& metric : named) {
    if (!own.add(metric))
      throw BadMetric("this GPU has no metric '" + metric + "'; the nearest is " + own.nearest_to(metric));
  }
  for (const std::string& metric : usual) own.add(metric);
  for (const std::string& name : own.names) own.name_pointers.push_back(name.c_str());
  own.call(own.api.add_metrics, WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, own.chip,
                                                     own.name_pointers.data(), own.name_pointers.size()));
  own.schedule.resize(
      own.call(own.api.schedule_size, WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, own.chip))
          .configImageSize);
  own.call(own.api.schedule, WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, own.chip,
                                                  own.schedule.size(), own.schedule.data()));
}

// The profiler stays enabled between launches, which saves a seventh of a second each and slows no other.
void MetricReader::begin() {
  State& own = *state_;
  if (own.profiler == nullptr)
    own.profiler = own.call(own.api.enable, WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_Enable_Params, own.context))
                       .pRangeProfilerObject;
  const auto room = WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, own.profiler,
                                         own.name_pointers.data(), own.name_pointers.size(), 1, 1);
  own.data.assign(own.call(own.api.data_size, room).counterDataSize, 0);
  own.call(own.api.clear_data, WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
                                                    own.profiler, own.data.size(), own.data.data()));
  auto settings =
      WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, own.profiler, own.schedule.size(), own.schedule.data(),
                           own.data.size(), own.data.data(), CUPTI_AutoRange, CUPTI_KernelReplay);
  settings.maxRangesPerPass = settings.numNestingLevels = settings.minNestingLevel = settings.targetNestingLevel = 1;
  own.call(own.api.configure, settings);
  own.call(own.api.start, WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_Start_Params, own.profiler));
}

std::vector<wire::Metric> MetricReader::end() {
  State& own = *state_;
  own.call(own.api.stop, WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_Stop_Params, own.profiler));
  own.call(own.api.decode, WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, own.profiler));
  std::vector<double> values(own.names.size());
  auto question = WARPSIGHT_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, own.chip, own.data.data(),
                                       own.data.size(), 0, own.name_pointers.data(), values.size(), values.data());
  std::vector<wire::Metric> metrics;
  // There is nothing to evaluate if the driver refused the launch.
  if (own.api.evaluate(&question) != CUPTI_SUCCESS) return metrics;
  for (size_t index = 0; index < values.size(); ++index) {
    if (std::isfinite(values[index])) metrics.push_back({own.names[index], values[index]});
  }
  return metrics;
}

void MetricReader::release() {
  auto request = WARPSIGHT_PARAMETERS(CUpti_RangeProfiler_Disable_Params, state_->profiler);
  if (std::exchange(state_->profiler, nullptr) != nullptr) state_->api.disable(&request);
}

MetricReader::~MetricReader() = default;

}  // namespace warpsight::agent

#else

namespace warpsight::agent {

struct MetricReader::State {};

MetricReader::MetricReader(const Cupti&, CUcontext, std::span<const std::string>, std::span<const std::string>) {
  throw std::runtime_error("cannot read counters: warpsight was built with a CUDA older than 12.6");
}
MetricReader::~MetricReader() = default;
void MetricReader::begin() {}
std::vector<wire::Metric> MetricReader::end() { return {}; }
void MetricReader::release() {}

}  // namespace warpsight::agent

#endif
