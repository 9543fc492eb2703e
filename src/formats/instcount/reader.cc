#include "formats/instcount/reader.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "profile/load/kernels.h"
#include "profile/load/xe_listing.h"
#include "target/intel/syntax.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::instcount {
namespace {

using profile::Counts;
using profile::Kernel;

constexpr size_t largest_report_bytes = size_t{1} << 30;
constexpr size_t spare_counts = 10'000'000;
constexpr int deepest_json = 32;
constexpr std::string_view first_key = "\"app_name\"";
constexpr std::string_view runs_mark = "(runs ";

size_t start_of_json(std::string_view text) {
  const size_t key = text.find(first_key);
  const size_t brace = key == std::string_view::npos ? key : text.rfind('{', key);
  if (brace == std::string_view::npos || trim(text.substr(brace + 1, key - brace - 1)).empty()) return brace;
  // Another tool may have saved it again, alone and with the keys in any order.
  return trim(text).starts_with('{') && contains(text, "\"collected_runs\"") ? 0 : std::string_view::npos;
}

bool is_heading(std::string_view line) { return line.starts_with("=== ") && contains(line, runs_mark); }

uint64_t number_after(std::string_view text, std::string_view mark, uint64_t otherwise) {
  const size_t at = text.rfind(mark);
  return at == std::string_view::npos ? otherwise
                                      : leading_number(trim(text.substr(at + mark.size()))).value_or(otherwise);
}

Kernel& open_kernel(profile::Profile& profile, std::string_view name, uint64_t runs, uint64_t collected) {
  Kernel& kernel = profile.kernels.emplace_back(
      Kernel{.name = std::string(name), .measured = {.launches = profile::Launches{runs}}});
  kernel.measured.collected["counts"] = {collected == 0 ? "skipped" : "exact", collected,
                                         collected == 0 ? "instcount collected none of its runs" : ""};
  return kernel;
}

void add_instruction(Kernel& kernel, uint64_t offset, std::string_view text) {
  if (offset > ~uint32_t{0} ||
      (!kernel.listing.instructions.empty() && offset <= kernel.listing.instructions.back().offset))
    throw Error("the offsets of {} are out of order at {:#x}", kernel.name, offset);
  kernel.listing.instructions.push_back({static_cast<uint32_t>(offset), xe::tidied(text)});
}

// "[ 12| 345] 0x000010 : mov ...". With several tiles, instcount prints each of their listings several times.
void read_row(std::string_view line, Kernel& kernel, std::vector<Counts>& counts) {
  const size_t close = line.find("] 0x");
  const size_t colon = line.find(" :");
  const auto count = leading_number(trim(line.substr(1)));
  if (close == std::string_view::npos || colon == std::string_view::npos || !count) return;
  const uint64_t offset = leading_number(line.substr(close + 4), 16).value_or(~uint64_t{0});
  if (counts.size() == kernel.listing.instructions.size()) add_instruction(kernel, offset, line.substr(colon + 2));
  if (kernel.listing.instructions[counts.size()].offset != offset)
    throw Error("the tiles of {} have different listings", kernel.name);
  const uint64_t lanes = number_after(line.substr(0, close), "|", 0);
  counts.push_back({*count, lanes, lanes});
}

void read_text(std::string_view text, profile::Profile& profile) {
  size_t slice = 0;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (is_heading(line)) {
      const uint64_t runs = number_after(line, runs_mark, 0);
      open_kernel(profile, trim(line.substr(3, line.rfind(runs_mark) - 3)), runs,
                  number_after(line, ", collected ", runs))
          .measured.slices.resize(1);
      slice = 0;
    }
    if (profile.kernels.empty()) continue;
    Kernel& kernel = profile.kernels.back();
    if (line.starts_with("--- Tile #")) {
      slice = number_after(line, "#", 0);
      if (slice > kernel.measured.slices.size()) throw Error("the tiles of {} are out of order", kernel.name);
      kernel.measured.slices.resize(std::max(kernel.measured.slices.size(), slice + 1));
      kernel.measured.slices[slice] = {std::nullopt, slice};
    }
    if (line.starts_with('[')) read_row(line, kernel, kernel.measured.slices[slice].counts);
  }
}

using Json = nlohmann::json;

// instcount does not escape its strings, so a path from Windows has bare backslashes.
Json parse_leniently(const std::string& text) {
  const auto within_depth = [](int depth, Json::parse_event_t /*event*/, Json& value) {
    // Every number that is read is a whole one, and converting a real that does not fit is undefined.
    constexpr double largest = 9e18;
    if (value.is_number_float()) value = static_cast<int64_t>(std::clamp(value.get<double>(), -largest, largest));
    return depth <= deepest_json ? true : throw Error("it is nested more than {} deep", deepest_json);
  };
  const size_t last_list = text.rfind("]}");
  for (const size_t end : {text.size(), last_list + 2}) {
    if (Json whole = Json::parse(text.substr(0, end), within_depth, false); !whole.is_discarded()) return whole;
  }
  std::string escaped;
  for (const char letter : text.substr(0, last_list == std::string::npos ? last_list : last_list + 2))
    escaped.append(letter == '\\' ? 2 : 1, letter);
  return Json::parse(escaped, within_depth);
}

void read_listing(const Json& listing, Kernel& kernel) {
  std::map<binary::InlineChain, uint32_t> locations;
  for (const Json& one : listing) {
    add_instruction(kernel, one.at("offset"), one.at("asm").get<std::string>());
    const Json source = one.value("source", Json::object());
    if (source.value("file", "").empty() || source.value("line", int64_t{0}) <= 0) continue;
    const binary::InlineChain chain = {{source["file"], source["line"], source.value("function", "")}};
    const auto [entry, is_new] = locations.try_emplace(chain, locations.size());
    if (is_new) kernel.listing.locations.push_back(chain);
    kernel.listing.instructions.back().location = entry->second;
  }
}

void read_json(std::string_view text, profile::Profile& profile) {
  const Json document = parse_leniently(std::string(text));
  profile.run->command = {document.at("app_name")};
  size_t counts = 0;
  for (const Json& described : document.at("kernels")) {
    Kernel& kernel = open_kernel(profile, described.at("kernel_name").get<std::string>(), described.at("runs"),
                                 described.at("collected_runs"));
    read_listing(described.at("asm"), kernel);
    for (const Json& run : described.at("invocations")) {
      if (run.at("is_collected") == 0 || run["is_collected"] == false) continue;
      for (uint32_t tile = 0; const Json& results : run.at("tiles")) {
        // A run lists only the instructions that it counted, and a slice has them all.
        counts += kernel.listing.instructions.size();
        if (counts > spare_counts + text.size())
          throw Error("its runs come to more than {} counts", spare_counts + text.size());
        profile::Slice slice{run.at("run_num").get<uint64_t>() + 1, std::nullopt,
                             std::vector<Counts>(kernel.listing.instructions.size())};
        if (run["tiles"].size() > 1) slice.sm = tile++;
        for (const Json& one : results.at("results")) {
          const std::optional<uint32_t> index = xe::index_at(kernel, one.at("offset"));
          if (!index) throw Error("{} has a count at an offset with no instruction", kernel.name);
          const uint64_t lanes = one.at("simd_active_lane_counter");
          slice.counts[*index] += {one.at("instruction_counter"), lanes, lanes};
        }
        kernel.measured.slices.push_back(std::move(slice));
      }
    }
  }
}

// For a report that warpsight wrote, of SASS or SPIR-V: each names its targets by their offsets.
void analyse_own_listing(Kernel& kernel) {
  std::vector<ir::Instruction> transfers;
  for (profile::Instruction& one : kernel.listing.instructions) {
    const std::vector<std::string_view> words = split(one.text, ' ');
    const sass::Instruction native = sass::parse(one.text);
    const std::string_view opcode = words[0];  // if it is SPIR-V
    one.opcode_class = native.facts().opcode_class;
    ir::Instruction& transfer =
        transfers.emplace_back(ir::Instruction{.offset = one.offset, .conditional = native.guard.has_value()});
    if (native.is(sass::Op::EXIT, sass::Op::RET) || opcode.starts_with("OpReturn"))
      transfer.transfer = ir::Transfer::exit;
    if (!native.is(sass::Op::BRA) && !opcode.starts_with("OpBranch") && opcode != "OpSwitch") continue;
    transfer.conditional |= native.is(sass::Op::BRA) && native.operands.size() > 1;
    for (const std::string_view word : words) {
      const auto target =
          word.starts_with("0x") ? xe::index_at(kernel, leading_number(word.substr(2), 16).value_or(-1)) : std::nullopt;
      if (target) transfer.targets.push_back(*target);
      if (target) transfer.transfer = ir::Transfer::branch;
    }
  }
  xe::add_structure(transfers, kernel);
}

void finish(Kernel& kernel, profile::Profile& profile) {
  if (kernel.listing.instructions.empty()) throw Error("{} has no instructions", kernel.name);
  uint32_t widest = 0;
  bool has_lanes = false;
  std::string identity = kernel.name;
  for (size_t index = 0; index < kernel.listing.instructions.size(); ++index) {
    profile::Instruction& one = kernel.listing.instructions[index];
    identity += "\n" + one.text;
    const xe::Syntax syntax(one.text);
    widest = std::max(widest, syntax.width == 0 || syntax.ignores_mask ? std::min(syntax.width, 1U)
                                                                       : syntax.first_lane + syntax.width);
    if (kernel.measured.collected["counts"].launches == 0) continue;
    one.counts.emplace();
    for (const profile::Slice& slice : kernel.measured.slices) {
      if (slice.counts.size() != kernel.listing.instructions.size())
        throw Error("a listing of {} is cut short", kernel.name);
      *one.counts += slice.counts[index];
    }
    has_lanes |= one.counts->lanes != 0;
  }
  if (kernel.measured.slices.size() == 1 || !kernel.listing.instructions[0].counts) kernel.measured.slices.clear();
  kernel.id = load::kernel_id(identity);
  if (widest != 0) {
    std::tie(kernel.arch, kernel.simd_width) = std::pair("xe", widest);
    xe::analyse_listing(kernel);
    profile.note("xe-lanes",
                 "lanes busy is a share of the kernel's SIMD width, which an instruction that is narrower than that "
                 "cannot reach");
  } else {
    kernel.arch = contains(identity, "OpReturn") ? "spirv" : "sass";
    kernel.simd_width = kernel.arch == "sass" ? device::warp_size : 0;
    analyse_own_listing(kernel);
  }
  if (has_lanes || !kernel.listing.instructions[0].counts) return;
  kernel.simd_width = 0;
  profile.note("no-lanes", "the report has no lanes, as with --disable-simd, so they are shown as 0");
}

std::string_view opcode_of(const profile::Instruction& one) { return xe::Syntax(one.text).opcode; }

// A report may start after the code that loads a thread's arguments, and count its offsets from there.
std::optional<uint32_t> first_match(const Kernel& counted, const Kernel& built) {
  constexpr uint32_t longest_prologue = 128;
  for (uint32_t first = 0; first < std::min<size_t>(longest_prologue, built.listing.instructions.size()); ++first) {
    const int64_t shift = int64_t{built.listing.instructions[first].offset} - counted.listing.instructions[0].offset;
    size_t matched = 0;
    const bool fits = std::ranges::all_of(counted.listing.instructions, [&](const profile::Instruction& one) {
      const std::optional<uint32_t> index = xe::index_at(built, one.offset + shift);
      matched += index ? 1 : 0;
      return index ? opcode_of(one) == opcode_of(built.listing.instructions[*index])
                   : one.counts.value_or(Counts()).warps == 0;
    });
    if (fits && first + matched == built.listing.instructions.size()) return first;
  }
  return std::nullopt;
}

void join(const Kernel& counted, uint32_t first, Kernel& built) {
  const int64_t shift = int64_t{built.listing.instructions[first].offset} - counted.listing.instructions[0].offset;
  std::tie(built.measured.launches, built.measured.collected) =
      std::tie(counted.measured.launches, counted.measured.collected);
  if (!counted.listing.instructions[0].counts) return;
  if (counted.simd_width == 0) built.simd_width = 0;
  for (profile::Instruction& one : built.listing.instructions) {
    const std::optional<uint32_t> index = xe::index_at(counted, one.offset - shift);
    one.counts = index ? counted.listing.instructions[*index].counts : Counts();
  }
}

}  // namespace

bool is_report(Bytes bytes) {
  const std::string_view text = without_byte_order_mark(as_text(bytes));
  // A binary may hold the same words.
  if (contains(text.substr(0, 4096), std::string_view("\0", 1))) return false;
  if (start_of_json(text) != std::string_view::npos) return contains(text, "\"kernels\"");
  for (size_t at = text.find("=== "); at != std::string_view::npos; at = text.find("=== ", at + 1)) {
    if ((at == 0 || text[at - 1] == '\n') && is_heading(text.substr(at, text.find('\n', at) - at))) return true;
  }
  return false;
}

profile::Profile read_report(const Path& path) {
  const MappedFile file(path);
  profile::Profile profile{.run = profile::Run{{path}}};
  try {
    if (file.bytes().size() > largest_report_bytes) throw Error("it is larger than 1 GiB");
    const std::string_view text = without_byte_order_mark(as_text(file.bytes()));
    const size_t json = start_of_json(text);
    json != std::string_view::npos ? read_json(text.substr(json), profile) : read_text(text, profile);
    if (profile.kernels.empty()) throw Error("it has no kernel");
    for (Kernel& kernel : profile.kernels) finish(kernel, profile);
  } catch (const Error& error) {
    throw Error("{} cannot be read as a report of instcount: {}", path.string(), error.what());
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw Error("{} cannot be read as a report of instcount:{}", path.string(), cause.substr(cause.find(']') + 1));
  }
  // One kernel is reported again each time that its program is built.
  std::map<std::string, size_t> repeats;
  for (Kernel& kernel : profile.kernels) {
    if (const size_t earlier = repeats[kernel.id]++; earlier != 0)
      kernel.id = load::kernel_id(fmt::format("{} {}", kernel.id, earlier));
  }
  profile::arrange_kernels(profile.kernels);
  const auto issued = [](const Kernel& kernel) {
    uint64_t sum = 0;
    for (const profile::Instruction& one : kernel.listing.instructions) sum += one.counts.value_or(Counts()).warps;
    return sum;
  };
  std::ranges::stable_sort(profile.kernels, std::greater(), issued);
  return profile;
}

void join_report(const Path& path, profile::Profile& binary) {
  const profile::Profile report = read_report(path);
  size_t joined = 0;
  std::string trouble = "it has none of these kernels";
  for (Kernel& built : binary.kernels) {
    bool has_name = false;
    for (const Kernel& counted : report.kernels) {
      if (counted.name != built.name || built.measured.launches) continue;
      has_name = true;
      if (const std::optional<uint32_t> first = first_match(counted, built)) join(counted, *first, built);
    }
    joined += built.measured.launches ? 1 : 0;
    if (built.measured.launches || !has_name) continue;
    trouble =
        built.listing.instructions.empty()
            ? fmt::format("{} has no listing", built.name)
            : fmt::format("its {} has other code than the one for {}; use the binary that ran", built.name, built.arch);
    binary.note("counts-not-joined", fmt::format("{}: {}", path.string(), trouble));
  }
  if (joined == 0) throw Error("{}: {}", path.string(), trouble);
  for (const profile::Diagnostic& one : report.diagnostics) binary.note(one.code, one.message);
}

}  // namespace warpsight::instcount
