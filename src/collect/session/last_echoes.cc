#include "collect/session/last_echoes.h"

#include <numeric>

#include "base/subprocess.h"
#include "collect/session/gpu_check.h"
#include "collect/wire/codec.h"

namespace warpsight::session {
namespace {

constexpr size_t most_last_echoes_of_a_kernel = 4;
constexpr uint64_t longest_last_echo_ns = 1'000'000'000;
constexpr std::chrono::seconds patience_for_last_twins{3};
constexpr std::chrono::seconds patience_for_last_echoes{20};

// Of each series, by its number.
std::map<uint32_t, uint64_t> times_of_series(const FunctionRecord& record) {
  std::map<uint32_t, uint64_t> totals_ns;
  for (const auto& [key, series] : record.history.series) {
    for (const Durations* times : {&series.untouched, &series.probed}) {
      for (const Durations::Bin& bin : times->bins())
        totals_ns[key.series] += bin.ns() <= longest_last_echo_ns ? bin.total_ns : 0;
    }
  }
  return totals_ns;
}

std::vector<wire::SeriesSeen> longest_series_of(const FunctionRecord& record) {
  std::map<uint32_t, uint64_t> totals_ns = times_of_series(record);
  std::vector<wire::SeriesSeen> launches = record.series_seen;
  std::erase_if(launches, [&](const wire::SeriesSeen& one) { return totals_ns[one.series] == 0; });
  std::ranges::stable_sort(launches, std::greater(),
                           [&](const wire::SeriesSeen& one) { return totals_ns[one.series]; });
  launches.resize(std::min(launches.size(), most_last_echoes_of_a_kernel));
  return launches;
}

// Those with the least time first, so that the last to be hurried has the most.
std::vector<uint32_t> uncounted_functions(const ProcessRecords& process) {
  std::multimap<uint64_t, uint32_t> by_time;
  for (const auto& [id, record] : process.functions) {
    if (!record.cubin || !record.is_chosen || record.counters || !record.echoes.empty() || record.series_seen.empty())
      continue;
    const std::map<uint32_t, uint64_t> totals_ns = times_of_series(record);
    by_time.emplace(std::accumulate(totals_ns.begin(), totals_ns.end(), uint64_t{0},
                                    [](uint64_t sum, const auto& one) { return sum + one.second; }),
                    id);
  }
  std::vector<uint32_t> ids(by_time.size());
  std::ranges::transform(by_time, ids.begin(), [](const auto& entry) { return entry.second; });
  return ids;
}

}  // namespace

std::vector<wire::Message> run_last_echoes(const ProcessRecords& process, TwinMaker& twins) {
  if (process.said_goodbye && std::ranges::count(process.troubles, "gpu-error", &wire::Trouble::code) == 0) return {};
  std::map<uint32_t, std::shared_ptr<TwinMaker::Job>> jobs;
  for (const uint32_t id : uncounted_functions(process)) {
    const FunctionRecord& record = process.functions.at(id);
    twins.hurry(jobs[id] = twins.start(record.cubin, record.function(), TwinMaker::Purpose::counts_and_addresses));
  }
  std::vector<wire::Message> messages;
  Buffer requests;
  const auto deadline = std::chrono::steady_clock::now() + patience_for_last_twins;
  for (const auto& [id, job] : jobs) {
    const FunctionRecord& record = process.functions.at(id);
    if (job->result.wait_until(deadline) != std::future_status::ready || record.shapes.empty()) continue;
    MadeTwin made = job->result.get();
    const auto device = process.devices.find(record.shapes.begin()->second.example.device);
    if (made.twin.echo.image.empty() || made.twin.echo.needs_memory || device == process.devices.end()) continue;
    wire::Message request = wire::EchoRequest{device->second.name, record.name, std::move(made.twin.echo.image),
                                              made.twin.counter_symbol, longest_series_of(record)};
    append(requests, wire::encode(request));
    made.probes.function = id;
    messages.emplace_back(std::move(made.probes));
  }
  if (messages.empty()) return {};
  try {
    const TemporaryFolder folder;
    const std::string output =
        run_helper({gpu_check_program(), "echo", folder.add_file("requests", requests)}, patience_for_last_echoes)
            .output;
    const Bytes answers = as_bytes(output);
    for (size_t at = 0; at < answers.size(); at += sizeof(uint32_t) + read_at<uint32_t>(answers, at))
      messages.push_back(wire::decode(slice(answers, at + sizeof(uint32_t), read_at<uint32_t>(answers, at))));
  } catch (const Error&) {
    // Those kernels then say that their counts had not been sent.
  }
  return messages;
}

}  // namespace warpsight::session
