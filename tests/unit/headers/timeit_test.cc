// timeit's statistics, rules and output, on a made-up GPU.
#include <gtest/gtest.h>

#include <warpsight/detail/timeit_log.h>
#include <nlohmann/json.hpp>
#include <random>

namespace warpsight::detail::timeit_test {

TEST(TimeitStatistics, RanksAreThoseOfTheSignTestsTables) {
  const std::pair<size_t, size_t> published[] = {{0, 0},  {5, 0},   {6, 1},   {8, 1},    {9, 2},     {12, 3},
                                                 {20, 6}, {30, 10}, {50, 18}, {100, 40}, {1000, 469}};
  for (const auto& [count, rank] : published) EXPECT_EQ(interval_rank(count), rank) << count;
  EXPECT_NEAR(interval_rank(1'000'000), 500'000 - 1.96 * 500, 1);
  EXPECT_EQ(median_of({4, 1, 3}), 3);
  EXPECT_EQ(median_of({4, 1, 3, 100}), 3.5);
}

// Each run takes a millisecond of the host's time.
struct MadeUpRig : Rig {
  std::function<Sample(size_t run, bool held)> sample = [](size_t, bool) { return Sample{12'000, 2e9}; };
  std::vector<bool> holds;
  bool profiled = false;
  double run_seconds = 0.001;

  Sample run(bool held) override {
    holds.push_back(held);
    return sample(holds.size() - 1, held);
  }
  double overhead_ns() override { return 2000; }
  double seconds() override { return run_seconds * static_cast<double>(holds.size()); }
  bool under_profiler() override { return profiled; }
};

DeviceSummary h100() { return {"H100", 90, 132, 64, 1.98e9, 2.619e9, 5120, 2}; }

std::string codes(const TimeitResult& result) {
  std::string all;
  for (const TimeitDiagnostic& each : result.diagnostics) all += (all.empty() ? "" : " ") + each.code;
  return all;
}

TEST(Timeit, IntervalHoldsTheMedianOfSkewedTimesThoughItStopsWhenTight) {
  std::mt19937 random(1);
  std::exponential_distribution<double> delay(1 / 5000.0);
  const double true_median = 100'000 + 5000 * std::log(2.0);
  TimeitOptions options;
  options.max_warmup_seconds = 0;
  int held_it = 0;
  for (int trial = 0; trial < 300; ++trial) {
    MadeUpRig rig;
    rig.sample = [&](size_t, bool) { return Sample{102'000 + delay(random), 2e9}; };
    const TimeitResult result = measure(rig, options, h100());
    ASSERT_EQ(result.stopped, StopReason::tight);
    ASSERT_LE(result.interval_ns->high - result.interval_ns->low, 2 * 0.005 * result.median_ns);
    held_it += result.interval_ns->low <= true_median && true_median <= result.interval_ns->high;
  }
  EXPECT_GE(held_it, 0.91 * 300);  // three standard deviations under 95%
}

TEST(Timeit, SteadyTimesStopEarlyWithRatesAndNoOverhead) {
  MadeUpRig rig;
  TimeitOptions options;
  options.bytes = 2e7;
  options.flops = 1e8;
  const TimeitResult result = measure(rig, options, h100());
  EXPECT_EQ(result.median_ns, 10'000);
  EXPECT_NEAR(result.samples_ns.size(), 50, 1);
  EXPECT_EQ(codes(result), "");
  EXPECT_DOUBLE_EQ(result.flops_per_second, 1e13);
  EXPECT_NEAR(result.share_of_peak_bytes, 2 / 3.352, 0.001);
  EXPECT_FALSE(rig.holds[0]);
  EXPECT_TRUE(rig.holds[1]);
}

TEST(Timeit, WarmsUpUntilTheTimeSettles) {
  MadeUpRig rig;
  rig.sample = [](size_t run, bool) { return Sample{102'000 + 100.0 * (300 - std::min<double>(run, 300)), 2e9}; };
  const TimeitResult settled = measure(rig, {}, h100());
  EXPECT_EQ(settled.median_ns, 100'000);
  EXPECT_GE(settled.warmup_runs, 300);

  rig.sample = [](size_t run, bool) { return Sample{1e4 * std::pow(1.001, run), 2e9}; };
  EXPECT_EQ(codes(measure(rig, {}, h100())), "not-stable not-tight");
}

TEST(Timeit, AlwaysStopsWithAResult) {
  MadeUpRig rig;
  rig.sample = [](size_t run, bool) { return Sample{run % 2 == 0 ? 1e4 : 2e4, 2e9}; };
  TimeitOptions options;
  EXPECT_EQ(measure(rig, options, h100()).stopped, StopReason::time);
  options.max_samples = 20;
  EXPECT_EQ(measure(rig, options, h100()).samples_ns.size(), 20);
  rig.run_seconds = 60;
  const TimeitResult slow = measure(rig, options, h100());
  EXPECT_EQ(slow.samples_ns.size(), 3);
  EXPECT_FALSE(slow.interval_ns);
}

TEST(Timeit, ThrottledSamplesAreFlaggedAndKept) {
  MadeUpRig rig;
  rig.sample = [](size_t, bool) { return Sample{12'000, 1.5e9}; };
  const TimeitResult result = measure(rig, {}, h100());
  EXPECT_EQ(codes(result), "throttled");
  EXPECT_EQ(result.throttled_samples, result.samples_ns.size());
  EXPECT_EQ(count_throttled({2.8e9, 2.4e9, 2.7e9, 0}, 2.5e9), 1);
}

TEST(Timeit, GivesUpHoldingOnlyWhenHoldsKeepExpiring) {
  MadeUpRig once;
  once.sample = [](size_t run, bool) { return Sample{run == 80 ? 9e9 : 12'000, 2e9, run == 80}; };
  const TimeitResult kept = measure(once, {}, h100());
  EXPECT_TRUE(kept.held);
  EXPECT_EQ(kept.samples_ns, std::vector<double>(kept.samples_ns.size(), 10'000));

  for (const size_t from : {0, 80}) {  // in the warm-up, and among the samples
    MadeUpRig rig;
    rig.sample = [&](size_t run, bool held) { return Sample{held ? 12'000.0 : 15'000.0, 2e9, held && run >= from}; };
    const TimeitResult result = measure(rig, {}, h100());
    EXPECT_EQ(codes(result), "not-held");
    EXPECT_EQ(result.samples_ns, std::vector<double>(result.samples_ns.size(), 15'000));
    EXPECT_FALSE(rig.holds.back());
  }

  MadeUpRig profiled;
  profiled.profiled = true;
  EXPECT_EQ(codes(measure(profiled, {}, h100())), "not-held");
  EXPECT_EQ(profiled.holds, std::vector<bool>(1 + 10, false));
}

TEST(Timeit, SelectsByNumberRangeLabelOrGlob) {
  const std::vector<std::string> labels = {"copy", "gemm<128,64>", "gemm-2", "a[0]", "sum"};
  const auto chosen = [&](const char* list) {
    std::string numbers;
    for (size_t i = 0; i < labels.size(); ++i) numbers += selects(list, i, labels[i]) ? std::to_string(i) : "";
    return numbers;
  };
  EXPECT_EQ(chosen(""), "01234");
  EXPECT_EQ(chosen("0, 2-3\r"), "023");
  EXPECT_EQ(chosen("gemm*,sum"), "124");
  EXPECT_EQ(chosen("gemm<128,64>"), "1");
  EXPECT_EQ(chosen("gemm-2,a[0]"), "23");
  EXPECT_EQ(chosen("gemm,,-,99999999999999999999999"), "");
}

TEST(Timeit, PeaksAreThoseOfTheDataSheets) {
  const auto expect = [](const DeviceSummary& device, double fp32, double fp64, double tensor, double gigabytes) {
    SCOPED_TRACE(device.name);
    EXPECT_NEAR(device.peak_flops_per_second() / 1e12, fp32, fp32 / 100);
    EXPECT_NEAR(device.peak_flops_per_second(Precision::fp64) / 1e12, fp64, fp64 / 100);
    EXPECT_NEAR(device.peak_flops_per_second(Precision::tensor_fp16) / 1e12, tensor, tensor / 100);
    EXPECT_NEAR(device.peak_bytes_per_second() / 1e9, gigabytes, gigabytes / 100);
  };
  expect({"V100", 70, 80, 64, 1.53e9, 0.877e9, 4096, 2}, 15.7, 7.8, 125, 900);
  expect({"T4", 75, 40, 32, 1.59e9, 5.001e9, 256, 32}, 8.1, 0.254, 65, 320);
  expect({"A100", 80, 108, 64, 1.41e9, 1.215e9, 5120, 2}, 19.5, 9.7, 312, 1555);
  expect({"RTX A6000", 86, 84, 48, 1.8e9, 8.001e9, 384, 64}, 38.7, 0.605, 154.8, 768);
  expect({"GeForce RTX 4090", 89, 128, 48, 2.52e9, 10.501e9, 384, 64}, 82.6, 1.29, 330.3, 1008);
  expect({"GeForce RTX 5090", 120, 170, 48, 2.407e9, 14.001e9, 512, 64}, 104.8, 1.64, 419, 1792);
  expect({"unknown", 90, 100, 64, 2e9, 1e9, 64, 4}, 51.2, 12.8, 0, 16);
  expect({"unknown", 990, 100, 64, 2e9, 1e9, 64, 2}, 0, 0, 0, 16);
  EXPECT_NEAR(h100().peak_flops_per_second() / 1e12, 67, 0.5);
}

std::string printed(std::FILE* file) {
  std::string text(std::ftell(file), 0);
  std::fseek(file, 0, SEEK_SET);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

TEST(TimeitLog, WritesTheTableAndKeepsTheFileCurrent) {
  const std::string path = testing::TempDir() + "times \xc3\xa9 " + std::to_string(getpid()) + ".json";
  const auto document = [&] { return nlohmann::json::parse(std::ifstream(path)); };
  std::FILE* table = std::tmpfile();
  TimeitLog log("", path, table, stderr);
  EXPECT_TRUE(document()["results"].empty());
  for (const bool is_right : {true, false}) {
    MadeUpRig rig;
    TimeitOptions options;
    options.bytes = 2e7;
    options.verify = [&] { return is_right; };
    TimeitResult result = measure(rig, options, h100());
    result.label = log.announce("a\"\n\xc3\xa9\xff").label;
    log.add(result, h100(), true);
    EXPECT_EQ(document()["status"], is_right ? "complete" : "partial");
  }
  const nlohmann::json second = document()["results"][1];
  EXPECT_EQ(second["label"], "a\"\n\xc3\xa9\xef\xbf\xbd #2");
  EXPECT_EQ(second["ci_high_ns"], 10'000);
  EXPECT_EQ(second["samples_ns"][0], 10'000);
  EXPECT_FALSE(second.contains("flops"));
  EXPECT_EQ(document()["device"]["arch"], "sm_90");
  const std::string text = printed(table);
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 4) << text;
  for (const char* part : {"10.00 us", "2000 GB/s (60%)", "verify-failed"})
    EXPECT_NE(text.find(part), text.npos) << text;
  std::remove(path.c_str());
  EXPECT_THROW(TimeitLog("", path + "/no/folder", stdout, stderr), std::system_error);
}

TEST(TimeitLog, ListsTheCallsIfNoneWasSelected) {
  std::FILE* warnings = std::tmpfile();
  EXPECT_FALSE(TimeitLog("saxpi", "", stdout, warnings).announce("saxpy").ran);
  EXPECT_EQ(printed(warnings), "warpsight: CUDATIMEIT=saxpi selects none of these:\n    0  saxpy\n");
}

}  // namespace warpsight::detail::timeit_test
