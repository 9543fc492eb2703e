#include "formats/instcount/writer.h"

#include <nlohmann/json.hpp>

#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

using Listing = std::vector<profile::Counts>;
using Tiles = std::map<uint32_t, Listing>;

// Runs that were not collected are listed, with zeros, while that makes no more results than this.
constexpr uint64_t most_idle_results = 1'000'000;

std::vector<const profile::Kernel*> counted_kernels(const profile::Profile& profile, const View& view) {
  std::vector<const profile::Kernel*> kernels;
  for (const profile::Kernel& kernel : view.kernels_of(profile)) {
    if (kernel.listing.is_counted() && kernel.measured.launches) kernels.push_back(&kernel);
  }
  if (!kernels.empty()) return kernels;
  const profile::Kernel none;
  const auto& collected = (profile.kernels.empty() ? none : profile.kernels.front()).measured.collected;
  throw Error("instcount's format needs counts, and no kernel has any{}",
              collected.contains("counts") ? ": " + collected.at("counts").reason : "");
}

uint64_t collected_runs(const profile::Kernel& kernel) {
  const auto found = kernel.measured.collected.find("counts");
  return found == kernel.measured.collected.end() ? 0 : found->second.launches;
}

void add_listing(Listing& sum, const Listing& more) {
  sum.resize(more.size());
  for (size_t index = 0; index < more.size(); ++index) sum[index] += more[index];
}

// By run, from 0. What is in the totals and in no run's own counts goes to one more run, so the sums stay right.
std::map<uint64_t, Tiles> runs_of(const profile::Kernel& kernel) {
  std::map<uint64_t, Tiles> runs;
  Listing rest;
  for (const profile::Instruction& one : kernel.listing.instructions)
    rest.push_back(one.counts.value_or(profile::Counts()));
  std::set<uint32_t> tiles;
  for (const profile::Slice& slice : kernel.measured.slices) {
    add_listing(runs[slice.launch.value_or(1) - 1][slice.sm.value_or(0)], slice.counts);
    tiles.insert(slice.sm.value_or(0));
    for (size_t index = 0; index < rest.size(); ++index) {
      rest[index].warps -= slice.counts[index].warps;
      rest[index].lanes_on -= slice.counts[index].lanes_on;
    }
  }
  if (tiles.empty()) tiles = {0};
  if (runs.empty() || std::ranges::any_of(rest, &profile::Counts::warps))
    runs[runs.empty() ? 0 : runs.rbegin()->first + 1][*tiles.begin()] = rest;
  for (auto& [run, own] : runs) {
    for (const uint32_t tile : tiles) own[tile].resize(rest.size());
  }
  return runs;
}

void add_rows(const profile::Kernel& kernel, const Listing& counts, std::string& text) {
  const uint64_t most_lanes = std::ranges::max(counts, {}, &profile::Counts::lanes_on).lanes_on;
  const size_t count_width = std::to_string(std::ranges::max(counts, {}, &profile::Counts::warps).warps).size() + 1;
  const size_t lane_width = std::to_string(most_lanes).size() + 1;
  for (size_t index = 0; index < counts.size(); ++index) {
    const profile::Instruction& one = kernel.listing.instructions[index];
    if (index == 0 || kernel.listing.instructions[index - 1].block != one.block)
      text += fmt::format("///  Basic block #{}\n", one.block);
    text += fmt::format("[{:>{}}{}] 0x{:06x} : {}\n", counts[index].warps, count_width,
                        most_lanes == 0 ? "" : fmt::format("|{:>{}}", counts[index].lanes_on, lane_width), one.offset,
                        printable(one.text));
  }
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void add_asm(const profile::Kernel& kernel, const View& view, std::string& text) {
  for (const profile::Instruction& one : kernel.listing.instructions) {
    const binary::SourceFrame frame =
        one.location ? view.user_code.place_of(kernel.listing.locations[*one.location]) : binary::SourceFrame();
    text += fmt::format(R"({}{{"offset":{},"asm":{},"source":{{"file":{},"line":{},"column":0,"function":{}}}}})",
                        &one == kernel.listing.instructions.data() ? "" : ",", one.offset, json_string(one.text),
                        json_string(frame.file), frame.line, json_string(frame.function));
  }
}

void add_tiles(const profile::Kernel& kernel, const Tiles& tiles, std::string& text) {
  for (const auto& [tile, counts] : tiles) {
    text += tile == tiles.begin()->first ? R"({"results":[)" : R"(,{"results":[)";
    for (size_t index = 0; index < counts.size(); ++index) {
      text += fmt::format(R"({}{{"instruction_counter":{},"simd_active_lane_counter":{},"bbl_id":{},"offset":{}}})",
                          index == 0 ? "" : ",", counts[index].warps, counts[index].lanes_on,
                          kernel.listing.instructions[index].block, kernel.listing.instructions[index].offset);
    }
    text += "]}\n";
  }
}

// For each kernel's id, the turn of each of its runs among all kernels', as far as the timeline goes.
std::map<std::string_view, std::vector<uint64_t>> turns_of(const profile::Timeline& timeline) {
  std::map<std::string_view, std::vector<uint64_t>> turns;
  for (uint64_t turn = 0; const profile::Span& span : timeline.spans) {
    if (span.is_kernel()) turns[timeline.names[span.name]].push_back(turn++);
  }
  return turns;
}

void add_invocations(const profile::Kernel& kernel, const std::vector<uint64_t>& turns, std::string& text) {
  std::map<uint64_t, Tiles> runs = runs_of(kernel);
  std::set<uint64_t> idle;
  Tiles zeros = runs.begin()->second;
  for (auto& [tile, counts] : zeros) counts.assign(counts.size(), {});
  if (runs.size() == collected_runs(kernel) &&
      kernel.measured.launches->count <= most_idle_results / zeros.size() / kernel.listing.instructions.size()) {
    for (uint64_t run = 0; run < kernel.measured.launches->count; ++run) {
      if (runs.try_emplace(run, zeros).second) idle.insert(run);
    }
  }
  for (const auto& [run, tiles] : runs) {
    text += fmt::format(R"({0}{{"run_num":{1},"global_run_num":{2},"dispatch_id":{2},"is_collected":{3},"tiles":[)"
                        "\n",
                        run == runs.begin()->first ? "" : ",", run, run < turns.size() ? turns[run] : run,
                        idle.contains(run) ? 0 : 1);
    add_tiles(kernel, tiles, text);
    text += "]}\n";
  }
}

}  // namespace

std::string instcount_text(const profile::Profile& profile, const View& view) {
  std::string text = "\n[INFO] : [ Instruction count | SIMD active lanes count ] total for all invocations\n";
  for (const profile::Kernel* kernel : counted_kernels(profile, view)) {
    const uint64_t collected = collected_runs(*kernel);
    text += fmt::format(
        "=== {} (runs {} times{})\n", printable(kernel->name), kernel->measured.launches->count,
        collected == kernel->measured.launches->count ? "" : fmt::format(", collected {} times", collected));
    Tiles tiles;
    for (const auto& [run, own] : runs_of(*kernel)) {
      for (const auto& [tile, counts] : own) add_listing(tiles[tile], counts);
    }
    for (size_t number = 0; const auto& [tile, counts] : tiles) {
      if (tiles.size() > 1) text += fmt::format("--- Tile #{} of {} collected\n", number++, tiles.size());
      add_rows(*kernel, counts, text);
    }
  }
  return text + "\n\n";
}

// It is written as text, since a tree of millions of results would take ten times the memory.
std::string instcount_json(const profile::Profile& profile, const View& view) {
  const bool has_command = profile.run && !profile.run->command.empty();
  std::string text =
      fmt::format("{{\n\"app_name\":{},\"kernels\":[\n", json_string(has_command ? profile.run->command.front() : ""));
  auto turns = turns_of(profile.timeline);
  for (size_t id = 0; const profile::Kernel* kernel : counted_kernels(profile, view)) {
    text += fmt::format(R"({}{{"kernel_name":{},"runs":{},"id":{},"results_num":{},"asm":[)", id == 0 ? "" : ",",
                        json_string(kernel->name), kernel->measured.launches->count, id,
                        kernel->listing.instructions.size());
    add_asm(*kernel, view, text);
    text += fmt::format("],\"collected_runs\":{},\"invocations\":[\n", collected_runs(*kernel));
    add_invocations(*kernel, turns[kernel->id], text);
    text += "]}\n";
    ++id;
  }
  return text + "]}\n";
}

}  // namespace warpsight::formats
