#include "formats/gpuscout/analyses.h"

#include "formats/gpuscout/metrics.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::gpuscout {
namespace {

using profile::Finding;
using sass::Op;

// Of the first register in it, if that is a general one.
std::string name_of(const sass::Operand& operand) {
  const sass::NamedRegister& named = operand.named.front();
  return named.file != &sass::general ? "" : named.is_zero() ? "RZ" : fmt::format("R{}", named.number);
}

struct Site {
  uint32_t index;
  const profile::Instruction& instruction;
  sass::Instruction native;

  Site(const Listing& listing, uint32_t at)
      : index(at), instruction(listing.kernel.listing.instructions.at(at)), native(sass::parse(instruction.text)) {}

  // The first that is in an address, or the first that is in none.
  std::string general_register(bool of_address) const {
    for (const sass::Operand& operand : native.operands) {
      for (const sass::NamedRegister& named : operand.registers()) {
        if (operand.in_brackets() == of_address && named.file == &sass::general && named.number != sass::zero_register)
          return fmt::format("R{}", named.number);
      }
    }
    return "RZ";
  }
  std::string data() const { return general_register(false); }
  std::string address() const { return general_register(true); }
  bool writes(const std::string& reg) const {
    return !native.operands.empty() && !native.operands.front().in_brackets() &&
           name_of(native.operands.front()) == reg;
  }
};

// The finding's instructions that have one of these opcodes.
std::vector<Site> sites_of(const Listing& listing, const Finding& finding, std::initializer_list<Op> opcodes) {
  std::vector<Site> sites;
  for (const uint32_t offset : finding.offsets) {
    Site site(listing, listing.index_at(offset));
    if (std::ranges::count(opcodes, site.native.opcode) != 0) sites.push_back(std::move(site));
  }
  return sites;
}

Json offsets_of(std::span<const Site> sites) {
  Json offsets = Json::array();
  for (const Site& site : sites) offsets.push_back(pc_offset(site.instruction.offset));
  return offsets;
}

Json& add_occurrence(const Listing& listing, const Finding& finding, const Site& site, Json& occurrences,
                     const Json& own) {
  Json& entry = occurrences.emplace_back(Json{{"severity", finding.severity == "warning" ? "WARNING" : "INFO"},
                                              {"line_number", listing.line_of(site.index)},
                                              {"pc_offset", pc_offset(site.instruction.offset)}});
  entry.update(own);
  Json& ours = entry["warpsight"] = {
      {"rule", finding.rule}, {"severity", finding.severity}, {"message", finding.message}, {"fix", finding.fix}};
  formats::set_if_known(ours, "estimated_speedup", finding.estimated_speedup);
  return entry;
}

Json with_pressure(const Listing& listing, const Site& site, Json own) {
  const std::vector<uint16_t>& live = listing.kernel.advice->live_registers;
  if (site.index + 1 >= live.size()) return own;
  own["used_register_count"] = std::max(live[site.index], live[site.index + 1]);
  own["register_pressure_increase"] = std::max(0, live[site.index + 1] - live[site.index]);
  return own;
}

void add_spills(const Listing& listing, const Finding& finding, Json& occurrences) {
  for (const Site& site : sites_of(listing, finding, {Op::LDL, Op::STL})) {
    const bool stores = site.native.opcode == Op::STL;
    Json own = {{"register", site.data()}, {"operation", stores ? "STORE" : "LOAD"}};
    for (uint32_t at = site.index;
         stores && at != 0 && listing.kernel.listing.instructions[at - 1].block == site.instruction.block; --at) {
      const Site earlier(listing, at - 1);
      if (!earlier.writes(site.data())) continue;
      own["previous_compute_instruction"] = {{"instruction", sass::opcode_text(earlier.instruction.text)},
                                             {"line_number", listing.line_of(earlier.index)},
                                             {"pc_offset", pc_offset(earlier.instruction.offset)}};
      break;
    }
    add_occurrence(listing, finding, site, occurrences, with_pressure(listing, site, std::move(own)));
  }
}

void add_aliased_accesses(const Listing& listing, const Finding& finding, Json& occurrences) {
  std::vector<Site> sites = sites_of(listing, finding, {Op::LDG, Op::LD});
  if (sites.empty()) sites = sites_of(listing, finding, {Op::STG, Op::ST});
  for (const Site& site : sites)
    add_occurrence(listing, finding, site, occurrences,
                   with_pressure(listing, site, {{"register", site.data()}, {"read_only_memory_used", false}}));
}

void add_narrow_accesses(const Listing& listing, const Finding& finding, Json& occurrences) {
  const std::vector<Site> sites =
      sites_of(listing, finding, {Op::LDG, Op::STG, Op::LD, Op::ST, Op::LDS, Op::STS, Op::LDL, Op::STL, Op::LDGSTS});
  if (sites.empty()) return;
  // Here an INFO would mean an access that is wide already.
  const Json own = {{"severity", "WARNING"},
                    {"register", sites.front().address()},
                    {"unroll_pc_offsets", offsets_of(sites)},
                    {"adjacent_memory_accesses", sites.size()}};
  add_occurrence(listing, finding, sites.front(), occurrences, with_pressure(listing, sites.front(), own));
}

void add_atomics(const Listing& listing, const Finding& finding, Json& occurrences) {
  for (const Site& site : sites_of(listing, finding, {Op::ATOM, Op::ATOMG, Op::ATOMS, Op::RED, Op::REDG})) {
    const Json own = {{"line_number_raw", listing.ptx_line_of(site.index)},
                      {"in_for_loop", site.instruction.loop.has_value()},
                      {"is_global", site.native.opcode != Op::ATOMS}};
    add_occurrence(listing, finding, site, occurrences, own).erase("pc_offset");
  }
}

// Where lanes are idle under guards, or at a jump through a table, no one target is to blame.
void add_branches(const Listing& listing, const Finding& finding, Json& occurrences) {
  std::vector<Site> sites = sites_of(listing, finding, {Op::BRA, Op::BRX});
  if (sites.empty() && !finding.offsets.empty()) sites.emplace_back(listing, listing.index_at(finding.offsets.front()));
  for (const Site& site : sites) {
    const std::optional<uint32_t> target = listing.target_of(site.index);
    add_occurrence(listing, finding, site, occurrences,
                   {{"target_branch", target ? listing.label_at(*target) : ""},
                    {"target_branch_start_line_number", listing.line_of(target.value_or(site.index))}});
  }
}

void add_neighbourhoods(const Listing& listing, const Finding& finding, Json& occurrences) {
  const std::vector<Site> sites = sites_of(listing, finding, {Op::LDG, Op::LD});
  if (sites.empty()) return;
  add_occurrence(listing, finding, sites.front(), occurrences,
                 {{"written_register", sites.front().data()},
                  {"read_register", sites.front().address()},
                  {"spatial_locality", true},
                  {"unroll_pc_offsets", offsets_of(sites)}});
}

// Those in its block that read what it loaded.
std::vector<Site> users_of(const Listing& listing, const Site& load) {
  std::vector<Site> users;
  const std::string loaded = load.data();
  const std::vector<profile::Instruction>& all = listing.kernel.listing.instructions;
  for (uint32_t at = load.index + 1; at < all.size() && all[at].block == load.instruction.block; ++at) {
    const Site site(listing, at);
    const bool overwrites = site.writes(loaded);
    const auto names_it = [&](const sass::Operand& operand) { return name_of(operand) == loaded; };
    if (std::ranges::count_if(site.native.operands, names_it) > (overwrites ? 1 : 0)) users.push_back(site);
    if (overwrites) break;
  }
  return users;
}

void add_staging(const Listing& listing, const Finding& finding, Json& occurrences) {
  const std::vector<Site> loads = sites_of(listing, finding, {Op::LDG, Op::LD, Op::LDGSTS});
  if (loads.empty()) return;
  const Site& first = loads.front();
  const std::vector<Site> users = users_of(listing, first);
  const bool is_staged = finding.rule == "unpipelined-load";
  Json own = {{"register", first.data()},
              {"uses_shared_memory", is_staged},
              {"in_for_loop", first.instruction.loop.has_value()}};
  if (is_staged) {
    const uint32_t distance = users.empty() ? 0 : users.front().index - first.index;
    // GPUscout writes the first spelling, and its GUI reads the second.
    own.update({{"severity", "INFO"},
                {"uses_async_global_to_shared_memory_copy", first.native.opcode == Op::LDGSTS},
                {"instruction_count_to_shared_mem_store", distance},
                {"instruction_count_to_shared_memory_store", distance},
                {"lgd_pc_offset", pc_offset(first.instruction.offset)}});
  } else {
    own.update({{"global_load_count", loads.size()},
                {"global_load_pc_offsets", offsets_of(loads)},
                {"computation_instruction_count", users.size()},
                {"computation_instruction_pc_offsets", offsets_of(users)}});
  }
  add_occurrence(listing, finding, is_staged && !users.empty() ? users.front() : first, occurrences, own);
}

void add_conversions(const Listing& listing, const Finding& finding, Json& occurrences) {
  for (const Site& site :
       sites_of(listing, finding, {Op::F2F, Op::F2FP, Op::FRND, Op::F2I, Op::F2IP, Op::I2F, Op::I2FP})) {
    const std::string_view type = site.native.opcode == Op::FRND ? "F2F" : site.native.facts().name.substr(0, 3);
    add_occurrence(listing, finding, site, occurrences, {{"type", type}});
  }
}

Json count_atomics(const profile::Kernel& kernel) {
  size_t global = 0;
  size_t shared = 0;
  for (const profile::Instruction& one : kernel.listing.instructions) {
    if (one.opcode_class == ir::OpcodeClass::atomic) ++(sass::parse(one.text).opcode == Op::ATOMS ? shared : global);
  }
  return {{"atom_global_count", global}, {"atom_shared_count", shared}};
}

}  // namespace

Json Analysis::of(const Listing& listing) const {
  const profile::Kernel& kernel = listing.kernel;
  Json occurrences = Json::array();
  bool has_finding = false;
  for (const Finding& finding : kernel.advice ? std::span(kernel.advice->findings) : std::span<const Finding>()) {
    if (std::ranges::count(rules, finding.rule) == 0) continue;
    has_finding = true;
    if (add_occurrences != nullptr) add_occurrences(listing, finding, occurrences);
  }
  if (add_occurrences == nullptr) return {{"metrics", {{"deadlock_detect_flag", has_finding}}}};
  Json entry = {{"occurrences", std::move(occurrences)}};
  if (name == "vectorization") entry["total"] = entry["occurrences"].size();
  if (name == "global_atomics") entry["metrics"] = count_atomics(kernel);
  if (const std::optional<double> percent = name == "warp_divergence" ? divergent_percent(kernel) : std::nullopt)
    entry["metrics"]["branch_divergence_perc"] = *percent;
  return entry;
}

std::span<const Analysis> all_analyses() {
  static const std::vector<Analysis> analyses = {
      {"register_spilling", {"register-spill", "local-array"}, add_spills},
      {"use_restrict", {"missing-restrict"}, add_aliased_accesses},
      {"vectorization", {"unvectorized-access"}, add_narrow_accesses},
      {"global_atomics", {"hot-atomic"}, add_atomics},
      {"warp_divergence", {"divergent-branch"}, add_branches},
      {"use_texture", {"wants-texture"}, add_neighbourhoods},
      {"use_shared", {"wants-shared-memory", "unpipelined-load"}, add_staging},
      {"datatype_conversion", {"type-conversion", "accidental-fp64"}, add_conversions},
      {"deadlock_detection", {"deadlock-risk"}, nullptr}};
  return analyses;
}

}  // namespace warpsight::gpuscout
