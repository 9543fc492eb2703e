// The outcome of `compare` and `bench`: the one thing that every format is written from.
#pragma once

#include "analysis/compare/code_diff.h"
#include "analysis/compare/pairing.h"

namespace warpsight::compare {

struct Change {
  std::string metric;
  double old_value = 0;
  double new_value = 0;
  double weight = 0;  // roughly, the relative change in time that it accounts for
  bool explains = false;
};

// One kernel and launch shape, in the baseline and in one other variant. It points into the result's variants.
struct Comparison {
  const Variant* old_variant = nullptr;
  const Variant* new_variant = nullptr;
  KernelPair kernels;  // both null for the total of several
  bool is_total = false;
  std::optional<profile::Shape> shape;  // the old side's, if it has one
  // Of a kernel's several shapes, one carries what belongs to the kernel as a whole.
  bool is_whole_kernel = true;
  std::optional<uint32_t> assumed_threads;  // the block size behind the occupancy, if nothing states one

  Metrics old_metrics;
  Metrics new_metrics;
  Verdict verdict = Verdict::undecided;
  std::optional<Estimate> time;
  std::vector<Change> changes;  // what accounts for the time first
  std::vector<profile::Finding> findings_added;
  std::vector<profile::Finding> findings_removed;
  std::optional<CodeDiff> code;

  // Null for the total of several.
  const KernelFacts* kernel() const { return kernels.old_kernel != nullptr ? kernels.old_kernel : kernels.new_kernel; }
  std::string display_name() const { return kernel() != nullptr ? kernel()->display_name : "all kernels"; }
  // The metric that the verdict is on.
  const char* time_metric() const {
    return (time ? time->from_runs : !old_variant->run_ns.empty()) ? "run_time_ns" : "time_ns";
  }
  bool differs() const;
};

// One kernel of the baseline, beside its counterpart in each other variant.
struct MetricTable {
  struct Row {
    std::string metric;
    std::vector<std::optional<double>> values;  // the baseline's, then one for each comparison
    bool explains = false;
  };

  std::vector<const Comparison*> comparisons;
  std::vector<Row> rows;
};

struct Failure {
  std::string condition;
  std::string message;
  std::string variant;
  const KernelFacts* kernel = nullptr;
  SourcePlace place;
  std::optional<profile::Finding> finding;
};

struct Gate {
  std::vector<std::string> conditions;
  std::vector<Failure> failures;
};

// Its parts point into each other, so it can only be moved.
struct Result {
  Result() = default;
  Result(Result&&) = default;

  std::string kind;  // "compare" or "bench"
  double tolerance = 0;
  bool complete = true;
  std::vector<profile::Diagnostic> diagnostics;
  std::vector<Variant> variants;  // the first that has not failed is the baseline
  std::vector<Comparison> comparisons;
  std::vector<MetricTable> tables;
  Gate gate;

  void note(std::string code, std::string message);
};

struct Request {
  std::string kind = "compare";
  double tolerance = 0.01;
  std::vector<NamedPair> pairs;
  std::optional<uint32_t> block_threads;  // where neither the binary nor a launch states it
};

Result compare_variants(std::vector<Variant> variants, const Request& request);

// What is known of one launch shape of a kernel. `threads` is for the occupancy of a kernel that states no block size.
Metrics metrics_of(const KernelFacts& kernel, const Launched* launched, uint32_t threads);
inline constexpr uint32_t usual_block_threads = 256;

}  // namespace warpsight::compare
