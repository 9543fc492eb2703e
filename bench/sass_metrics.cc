// A peer for the benchmark: counts instructions with CUPTI's SASS metrics, in a program that has this library in
// CUDA_INJECTION64_PATH. It uses their fastest setting: lazy patching, and values kept by sub-partition.
#include <cupti.h>
#include <cupti_profiler_target.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void check(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* text = "";
  cuptiGetResultString(result, &text);
  std::fprintf(stderr, "sass_metrics: %s\n", text);
  std::_Exit(1);
}

void start_counting(CUcontext context) {
  CUpti_Profiler_Initialize_Params profiler{CUpti_Profiler_Initialize_Params_STRUCT_SIZE};
  check(cuptiProfilerInitialize(&profiler));
  CUpti_Device_GetChipName_Params chip{CUpti_Device_GetChipName_Params_STRUCT_SIZE};
  check(cuptiDeviceGetChipName(&chip));
  std::vector<CUpti_SassMetrics_Config> metrics;
  for (const char* name : {"smsp__sass_inst_executed", "smsp__sass_thread_inst_executed"}) {
    CUpti_SassMetrics_GetProperties_Params query{CUpti_SassMetrics_GetProperties_Params_STRUCT_SIZE};
    query.pChipName = chip.pChipName;
    query.pMetricName = name;
    check(cuptiSassMetricsGetProperties(&query));
    metrics.push_back({query.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_SMSP});
  }
  CUpti_SassMetricsSetConfig_Params configuration{CUpti_SassMetricsSetConfig_Params_STRUCT_SIZE};
  configuration.numOfMetricConfig = metrics.size();
  configuration.pConfigs = metrics.data();
  check(cuptiSassMetricsSetConfig(&configuration));
  CUpti_SassMetricsEnable_Params enabling{CUpti_SassMetricsEnable_Params_STRUCT_SIZE};
  enabling.ctx = context;
  enabling.enableLazyPatching = 1;
  check(cuptiSassMetricsEnable(&enabling));
}

// The first allocation is the first call that has a context.
void CUPTIAPI on_allocation(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                            const void* data) {
  static bool started = false;
  if (started) return;
  started = true;
  start_counting(static_cast<const CUpti_CallbackData*>(data)->context);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber = nullptr;
  check(cuptiSubscribe(&subscriber, on_allocation, nullptr));
  check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2));
  return 1;
}
