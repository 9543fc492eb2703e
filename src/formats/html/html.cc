// Cuts a Profile into the page's chunks: an index, and one for each kernel, source file and timeline.
#include "formats/html/html.h"

#include "base/parallel.h"
#include "base/text.h"
#include "formats/html/fixes.h"
#include "formats/html/kernel.h"
#include "formats/html/missing.h"
#include "formats/html/page.h"
#include "formats/html/program.h"
#include "formats/html/timeline.h"
#include "formats/pipeline.h"
#include "formats/text/classes.h"
#include "profile/libraries.h"

namespace warpsight::formats {
namespace {

constexpr size_t most_launches_on_page = 64;
constexpr size_t most_launches_of_a_kernel = 4;
constexpr size_t most_warps_on_page = 500'000;
constexpr size_t longest_quoted_line = 200;

// Chunks are made on all cores, and only as many are held unpacked at once.
class Chunks {
 public:
  void add(std::string id, std::function<Json()> make) { makers_.emplace_back(std::move(id), std::move(make)); }
  std::vector<std::string> pack() const {
    std::vector<std::string> packed(makers_.size());
    parallel_for(packed.size(), [&](size_t at) { packed[at] = html_chunk(makers_[at].first, makers_[at].second()); });
    return packed;
  }

 private:
  std::vector<std::pair<std::string, std::function<Json()>>> makers_;
};

// Every file is named, but a library's text is left out unless some instruction has no other place.
PageFiles add_files(const profile::Profile& profile, const View& view, Json& index, Chunks& chunks) {
  std::map<std::string_view, bool> is_place;
  for (const profile::Kernel& kernel : view.kernels_of(profile)) {
    for (const binary::InlineChain& chain : kernel.listing.locations) {
      for (const binary::SourceFrame& frame : chain) is_place.try_emplace(frame.file);
      is_place[view.user_code.place_of(chain).file] = true;
    }
  }
  PageFiles files;
  index["files"] = Json::array();
  for (const auto& [name, has_instructions] : is_place) {
    const std::string path(name);
    const uint32_t number = files.size();
    files.emplace(path, number);
    const auto source = profile.sources.find(path);
    const bool has_text = source != profile.sources.end() && (has_instructions || view.user_code.contains(path));
    index["files"].push_back({{"path", path}, {"has_text", has_text}});
    if (has_text)
      chunks.add(fmt::format("source-{}", number), [source] { return Json(without_byte_order_mark(source->second)); });
  }
  return files;
}

// So that the first screen can show a finding's line without unpacking its file.
void quote_sources(const profile::Profile& profile, std::span<Json> subjects) {
  std::map<std::string, std::vector<std::string_view>> lines_of;
  for (Json& subject : subjects) {
    for (Json& finding : subject["findings"]) {
      const auto source = profile.sources.find(finding.value("file", ""));
      if (source == profile.sources.end()) continue;
      const auto [lines, is_new] = lines_of.try_emplace(source->first);
      if (is_new) lines->second = split(without_byte_order_mark(source->second), '\n');
      if (const size_t line = finding["line"]; line >= 1 && line <= lines->second.size())
        finding["source"] = shortened(trim(lines->second[line - 1]), longest_quoted_line);
    }
  }
}

// Each kernel's first launch is taken before any kernel's second.
void add_warp_timelines(std::span<const profile::Kernel> kernels, Json& summaries, Chunks& chunks) {
  std::vector<std::pair<size_t, size_t>> chosen;
  for (size_t launch = 0; launch < most_launches_of_a_kernel; ++launch) {
    for (size_t kernel = 0; kernel < kernels.size() && chosen.size() < most_launches_on_page; ++kernel) {
      if (launch < kernels[kernel].measured.timelines.size()) chosen.emplace_back(kernel, launch);
    }
  }
  for (const auto& [number, launch] : chosen) {
    summaries[number]["warp_timelines"] = launch + 1;
    chunks.add(fmt::format("warps-{}-{}", number, launch),
               [kernel = &kernels[number], at = launch, budget = most_warps_on_page / chosen.size()] {
                 return html_warps(kernel->measured.timelines[at], kernel->measured.marks, budget);
               });
  }
}

void add_run_to_page(const profile::Run& run, Json& index) {
  Json devices = Json::array();
  for (const profile::Device& device : run.devices)
    devices.push_back({{"name", device.name}, {"arch", device.arch}, {"multiprocessors", device.multiprocessors}});
  index["run"] = {{"command", run.command}, {"exit_status", run.exit_status}, {"devices", std::move(devices)}};
}

}  // namespace

std::string html_report(const profile::Profile& profile, const View& view) {
  const std::span<const profile::Kernel> kernels = view.kernels_of(profile);
  Json index = new_document(view.kind, profile.complete, profile.diagnostics);
  if (profile.run) add_run_to_page(*profile.run, index);
  uint64_t total_ns = 0;
  for (const profile::Kernel& kernel : profile.kernels) total_ns += kernel.estimated_total_ns();
  index["total"] = total_ns;
  index["total_probed"] = std::ranges::any_of(profile.kernels, [&](const profile::Kernel& kernel) {
    return has_probed_time(kernel) && 100 * kernel.estimated_total_ns() >= total_ns;
  });
  index["fixes"] = html_fixes(kernels);
  index["autotuned"] = html_passages(variant_passages(kernels));
  index["command"] = profile_command(profile, "");
  index["kernels_omitted"] = profile.kernels.size() - kernels.size();
  index["rules"] = profile.rules;

  Chunks chunks;
  const PageFiles files = add_files(profile, view, index, chunks);
  const SourceLines sources(profile);
  Json summaries = Json::array();
  for (const profile::Kernel& kernel : kernels) {
    chunks.add(fmt::format("kernel-{}", summaries.size()), [&] {
      Json detail = html_kernel_detail(profile, kernel, view, files);
      add_html_callers(detail, kernel, profile, view, sources);
      return detail;
    });
    summaries.push_back(html_kernel_summary(kernel));
    if (const std::string_view library = profile::library_of(kernel, profile, view.user_code); !library.empty())
      summaries.back()["library"] = library;
  }
  quote_sources(profile, summaries.get_ref<Json::array_t&>());
  add_html_program(profile, view, index);
  if (index.contains("program")) quote_sources(profile, {&index["program"], 1});
  add_warp_timelines(kernels, summaries, chunks);
  index["kernels"] = std::move(summaries);
  index["has_timeline"] = !profile.timeline.spans.empty();
  if (!profile.timeline.spans.empty()) chunks.add("timeline", [&] { return html_spans(profile, view); });
  chunks.add("index", [&] { return std::move(index); });
  return html_page(chunks.pack());
}

}  // namespace warpsight::formats
