// How often the verdict of `bench` is wrong, with its stopping rule, on noise of several kinds.
#include "analysis/compare/statistics.h"

#include <gtest/gtest.h>

#include <fstream>
#include <functional>
#include <random>

namespace warpsight::compare::statistics_test {
namespace {

constexpr int trials = 200;
constexpr size_t most_rounds = 40;  // of half a second a run, in 60 s and with time to spare

using Round = std::function<std::pair<double, double>(size_t)>;

Verdict trial(const Round& round, double true_ratio, double tolerance) {
  std::vector<double> before;
  std::vector<double> after;
  for (;;) {
    const auto [one, other] = round(before.size());
    before.push_back(one);
    after.push_back(other * true_ratio);
    const Estimate estimate = estimate_from_rounds(before, after);
    if (before.size() == most_rounds || (before.size() >= fewest_rounds && is_settled(estimate, tolerance)))
      return verdict_on(estimate, tolerance);
  }
}

double share_of(Verdict verdict, const Round& round, double true_ratio, double tolerance = 0.01) {
  int count = 0;
  for (int index = 0; index < trials; ++index) count += trial(round, true_ratio, tolerance) == verdict ? 1 : 0;
  return 1.0 * count / trials;
}

// With no tolerance to hide behind, so that this is the interval's own error rate.
TEST(Statistics, NoiseAloneIsRarelyCalledADifference) {
  std::mt19937 random(1);
  std::normal_distribution normal(0.0, 0.03);
  const std::vector<std::function<double(size_t)>> noises = {
      [&](size_t) { return 1 + normal(random); },
      [&](size_t) { return 1 + normal(random) / 30 + (random() % 2 == 0 ? 0.1 : 0); },   // two clock speeds
      [&](size_t) { return 1 + normal(random) / 10 + (random() % 10 == 0 ? 0.5 : 0); },  // a neighbour on the GPU
      [&](size_t round) { return 1 + normal(random) / 10 + 0.01 * round; }};             // heating up
  for (const auto& noise : noises) {
    const Round round = [&](size_t index) { return std::pair(noise(index), noise(index)); };
    EXPECT_LE(share_of(Verdict::faster, round, 1, 0) + share_of(Verdict::slower, round, 1, 0), 0.05);
  }
}

TEST(Statistics, TwoPercentIsFoundThroughNoiseAndOutliers) {
  std::mt19937 random(2);
  std::normal_distribution normal(1.0, 0.01);
  const auto noise = [&] { return normal(random) * (random() % 30 == 0 ? 1.5 : 1); };
  EXPECT_GE(share_of(Verdict::slower, [&](size_t) { return std::pair(noise(), noise()); }, 1.02), 0.9);
}

// Draws, with replacement, from the rounds that bench/verdicts/trials.py saved on an H200.
Round recorded_rounds(const char* file, int work_percent) {
  std::ifstream lines(std::string(FIXTURES_FOLDER) + "/" + file);
  std::vector<std::pair<double, double>> rounds;
  for (double percent = 0, before = 0, after = 0; lines >> percent >> before >> after;) {
    if (percent == work_percent) rounds.emplace_back(before, after);
  }
  EXPECT_GE(rounds.size(), 18);
  return [rounds, random = std::mt19937(3)](size_t) mutable { return rounds.at(random() % rounds.size()); };
}

TEST(Statistics, ARecordedProgramIsNotDifferentFromItself) {
  for (const char* file : {"bench_rounds.txt", "bench_rounds_shared.txt"}) {
    const Round round = recorded_rounds(file, 100);
    EXPECT_LE(share_of(Verdict::faster, round, 1) + share_of(Verdict::slower, round, 1), 0.05) << file;
  }
}

TEST(Statistics, ARecordedTwoPercentIsFound) {
  EXPECT_GE(share_of(Verdict::slower, recorded_rounds("bench_rounds.txt", 102), 1), 0.9);
}

TEST(Statistics, TwoRoundsAreTooFewForAVerdict) {
  const std::vector<double> before = {100, 100};
  const std::vector<double> after = {50, 50};
  EXPECT_EQ(verdict_on(estimate_from_rounds(before, after), 0.01), Verdict::undecided);
}

TEST(Statistics, ARatioIsNoVerdictWhileItsIntervalHoldsOne) {
  const std::vector<double> before = {100, 100, 100, 100, 100, 100, 100, 100};
  const std::vector<double> after = {70, 150, 80, 140, 90, 130, 110, 120};
  EXPECT_EQ(verdict_on(estimate_from_rounds(before, after), 0.01), Verdict::undecided);
  EXPECT_EQ(verdict_on(estimate_from_rounds(after, before), 0.01), Verdict::undecided);
}

TEST(Statistics, WarmUpLaunchesCountAsSteadyOnes) {
  const std::vector<uint64_t> launches = {90, 40, 20, 10, 10, 10, 10, 10};
  EXPECT_EQ(steady_total(launches, std::nullopt), 80);
  EXPECT_EQ(steady_total(launches, 0), 200);
  EXPECT_EQ(steady_total(launches, 100), 80);
  EXPECT_EQ(steady_total(std::span(launches).first(1), std::nullopt), 90);
}

}  // namespace
}  // namespace warpsight::compare::statistics_test
