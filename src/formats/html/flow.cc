#include "formats/html/flow.h"

#include "base/error.h"
#include "profile/rollup.h"

namespace warpsight::formats {
namespace {

constexpr uint64_t bytes_of_a_sector = 32;
constexpr uint64_t bytes_of_a_wavefront = 128;

class FlowWriter {
 public:
  explicit FlowWriter(const profile::Kernel& kernel) : kernel_(kernel) {
    const profile::Measurements& all = kernel.measured;
    const bool has_class = !all.classes.empty() && !all.classes.front().measured.counts.empty();
    const profile::Measured* main = has_class ? &all.classes.front().measured : nullptr;
    if (main != nullptr) {
      launches_ = main->launches;
    } else if (kernel.listing.is_counted() && all.collected.contains("counts")) {
      launches_ = all.collected.at("counts").launches;
    }
    for (size_t index = 0; launches_ != 0 && index < kernel.listing.instructions.size(); ++index) {
      const profile::Instruction& one = kernel.listing.instructions[index];
      const profile::Counts counts = main != nullptr ? main->counts[index] : one.counts.value_or(profile::Counts());
      const profile::Access* access = profile::entry_at(main != nullptr ? main->accesses : all.accesses, one.offset);
      sum_.add({.offset = one.offset, .counts = counts}, access);
      profile::add_work(kernel, one.offset, counts, work_);
      profile::add_moved(access, work_);
    }
  }

  std::optional<uint64_t> flops() const {
    const std::optional<uint64_t> all = launches_ == 0 ? std::nullopt : profile::total_of(work_, "flops");
    return all ? std::optional(*all / launches_) : std::nullopt;
  }

  // Null if nothing is known.
  Json flow() const {
    if (launches_ == 0 && kernel_.measured.counters.empty()) return {};
    Json object = {{"spaces", Json::array()}};
    add_space(object["spaces"], "Global", {"global", "generic"}, profile::global_sectors);
    add_space(object["spaces"], "Local", {"local"}, profile::local_sectors);
    add_texture(object["spaces"]);
    add_space(object["spaces"], "Shared", {"shared"}, profile::shared_wavefronts);
    const profile::MemoryTraffic traffic =
        kernel_.advice ? kernel_.advice->traffic.value_or(profile::MemoryTraffic()) : profile::MemoryTraffic();
    const char* dram_hedge = traffic.dram_is_measured ? "" : traffic.fits_in_l2 ? "at most " : "about ";
    add_level(object, "l2", traffic.l2, "about ", bytes_of_a_sector, "lts__t_sectors_srcunit_tex_op_{}.sum");
    add_level(object, "dram", traffic.dram, dram_hedge, 1, "dram__bytes_{}.sum");
    // Hits and their totals come from different replays, so a rate can read above 100%.
    for (const auto& [key, unit] : {std::pair("l1_hits", "l1tex"), {"l2_hits", "lts"}}) {
      if (const std::optional<double> percent = counter(fmt::format("{}__t_sector_hit_rate.pct", unit)))
        object[key] = std::min(*percent / 100, 1.0);
    }
    return object;
  }

 private:
  std::optional<double> counter(const std::string& name) const {
    const auto found = kernel_.measured.counters.find(name);
    return found == kernel_.measured.counters.end() ? std::nullopt : std::optional(found->second);
  }

  uint64_t requested(std::initializer_list<std::string_view> spaces) const {
    uint64_t bytes = 0;
    const auto by_space = work_.find("bytes");
    for (const std::string_view space : spaces) {
      if (by_space != work_.end() && by_space->second.contains(space)) bytes += by_space->second.at(space);
    }
    return bytes / std::max<uint64_t>(launches_, 1);
  }

  void add_space(Json& all, const char* name, std::initializer_list<std::string_view> spaces,
                 profile::TrafficKind kind) const {
    const bool is_shared = kind == profile::shared_wavefronts;
    const uint64_t size = is_shared ? bytes_of_a_wavefront : bytes_of_a_sector;
    Json entry = {{"name", name}};
    if (launches_ != 0) entry["requested"] = requested(spaces);
    if (const std::optional<profile::Traffic>& traffic = sum_.traffic.at(kind); traffic && traffic->ideal != 0) {
      entry["served"] = size * traffic->actual / launches_;
      entry["excess"] = static_cast<double>(traffic->actual) / static_cast<double>(traffic->ideal);
    }
    const std::string stem = fmt::format(
        "l1tex__{}_mem_{}_op_", is_shared ? "data_pipe_lsu_wavefronts" : "t_sectors_pipe_lsu", *spaces.begin());
    if (const std::optional<double> loads = counter(stem + "ld.sum"); loads && !entry.contains("served"))
      entry["served"] = std::llround(size * (*loads + counter(stem + "st.sum").value_or(0)));
    if (kind == profile::global_sectors || requested(spaces) != 0 || entry.value("served", uint64_t{0}) != 0)
      all.push_back(std::move(entry));
  }

  void add_texture(Json& all) const {
    Json entry = {{"name", "Texture"}};
    if (const uint64_t bytes = requested({"texture", "surface"}); bytes != 0) entry["requested"] = bytes;
    if (const double sectors = counter("l1tex__t_sectors_pipe_tex_mem_texture.sum").value_or(0); sectors != 0)
      entry["served"] = std::llround(bytes_of_a_sector * sectors);
    if (entry.size() > 1) all.push_back(std::move(entry));
  }

  void add_level(Json& object, const char* key, const std::optional<profile::MemoryTraffic::Bytes>& bytes,
                 const char* hedge, uint64_t scale, const char* metric) const {
    const auto counted_bytes = [&](const char* way) { return counter(fmt::format(fmt::runtime(metric), way)); };
    if (bytes) {
      object[key] = {{"read", bytes->read}, {"written", bytes->written}, {"hedge", hedge}};
    } else if (const std::optional<double> read = counted_bytes("read")) {
      object[key] = {{"read", std::llround(scale * *read)},
                     {"written", std::llround(scale * counted_bytes("write").value_or(0))},
                     {"hedge", ""}};
    }
  }

  const profile::Kernel& kernel_;
  uint64_t launches_ = 0;  // that were counted
  profile::Sum sum_;
  profile::WorkDone work_;
};

}  // namespace

void add_html_flow(Json& object, const profile::Kernel& kernel) {
  const FlowWriter writer(kernel);
  set_if_known(object, "flops", writer.flops());
  if (Json flow = writer.flow(); !flow.is_null()) object["flow"] = std::move(flow);
}

}  // namespace warpsight::formats
