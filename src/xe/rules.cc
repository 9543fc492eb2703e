// There is no model of these GPUs' time here, so a finding has a share of the kernel's issued instructions and no
// speedup. With counts that share is exact. Without, each loop is taken to run eight times.
#include "xe/rules.h"

#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "binary/names.h"
#include "xe/neighbours.h"
#include "xe/syntax.h"

namespace warpsight::xe {
namespace {

using Indices = std::vector<uint32_t>;

constexpr double assumed_trips = 8;
constexpr double least_share = 0.01;

struct Claim {
  Indices instructions;
  double warns_from = 0;  // this share
  std::string message;
  std::string fix;
  std::map<std::string, double> metrics;
};
using Claims = std::vector<Claim>;

class Code {
 public:
  explicit Code(const profile::Kernel& of)
      : kernel(of), is_counted(of.instructions.front().counts), is_spirv(of.arch == "spirv") {
    for (const profile::Instruction& one : kernel.instructions) {
      double guess = 1;
      for (std::optional<uint32_t> loop = one.loop; loop && guess < 1e12; loop = kernel.loops[*loop].parent)
        guess *= assumed_trips;
      total_ +=
          weights.emplace_back(is_counted ? static_cast<double>(one.counts.value_or(profile::Counts()).warps) : guess);
    }
  }

  const profile::Instruction& operator[](uint32_t index) const { return kernel.instructions[index]; }
  double share(const Indices& indices) const {
    double sum = 0;
    for (const uint32_t index : indices) sum += weights[index];
    return total_ == 0 ? 0 : sum / total_;
  }
  std::string part(const Indices& indices) const {
    return fmt::format("{}{:.0f}% of the instructions issued", is_counted ? "" : "about ", 100 * share(indices));
  }
  // It runs once for the whole thread, not in each lane.
  bool is_scalar(const profile::Instruction& one) const { return !is_spirv && Syntax(one.text).width == 1; }

  // The instructions that pass a test, grouped by one of their fields.
  std::vector<Indices> groups(const auto& passes, const auto& key) const {
    std::map<std::optional<uint32_t>, Indices> found;
    for (uint32_t index = 0; index < kernel.instructions.size(); ++index) {
      if (passes((*this)[index])) found[std::invoke(key, (*this)[index])].push_back(index);
    }
    std::vector<Indices> result;
    result.reserve(found.size());
    for (auto& [unused, indices] : found) result.push_back(std::move(indices));
    return result;
  }
  std::vector<Indices> by_loop(const auto& passes) const {
    return groups([&](const profile::Instruction& one) { return one.loop && passes(one); },
                  &profile::Instruction::loop);
  }

  const profile::Kernel& kernel;
  const bool is_counted;
  const bool is_spirv;
  std::vector<double> weights;

 private:
  double total_ = 0;
};

std::optional<uint32_t> anywhere(const profile::Instruction& /*one*/) { return std::nullopt; }

Claims find_spills(const Code& code) {
  Claims claims;
  const auto is_spill = [&](const profile::Instruction& one) {
    return code.kernel.declared.spills.contains(one.offset);
  };
  for (const Indices& spills : code.groups(is_spill, anywhere)) {
    const auto in_loops = std::ranges::count_if(spills, [&](uint32_t index) { return code[index].loop.has_value(); });
    Claim& claim =
        claims.emplace_back(Claim{spills,
                                  in_loops != 0 && !code.is_counted ? 0 : 0.02,
                                  fmt::format("{} move registers to and from scratch memory, {} of them in loops: {}",
                                              counted(spills.size(), "send"), in_loops, code.part(spills)),
                                  "Keep fewer values live, or give each lane more registers: a smaller "
                                  "intel_reqd_sub_group_size, or -cl-intel-256-GRF-per-thread where the GPU has it.",
                                  {{"sends", spills.size()}, {"sends_in_loops", in_loops}}});
    if (const auto bytes = code.kernel.resources.spill_bytes) claim.metrics["spill_bytes"] = *bytes;
  }
  return claims;
}

// SPIR-V has private memory for much that its driver will keep in registers.
Claims find_local_arrays(const Code& code) {
  Claims claims;
  for (const Indices& sends : code.by_loop([&](const profile::Instruction& one) {
         return !code.is_spirv && one.opcode_class == "local_memory" &&
                !code.kernel.declared.spills.contains(one.offset);
       })) {
    claims.push_back({sends, 0.05,
                      fmt::format("a private array is kept in scratch memory, and a loop uses it with {}",
                                  counted(sends.size(), "send")),
                      "Index it only by constants, by unrolling the loops over it, or make it smaller."});
  }
  return claims;
}

// The types that a conversion is to and from; in SPIR-V, only the first.
std::pair<std::string_view, std::string_view> types_of(const Code& code, const profile::Instruction& one) {
  if (code.is_spirv) {
    if (!contains(one.text, "OpFConvert")) return {};
    return contains(one.text, " f64")   ? std::pair("df", "f")
           : contains(one.text, " f32") ? std::pair("f", "df")
                                        : std::pair("", "");
  }
  const Syntax syntax(one.text);
  if (syntax.operands.size() < 2) return {};
  return {syntax.operands[0].type(), syntax.operands[1].type()};
}

bool is_double_work(const Code& code, const profile::Instruction& one) {
  if (one.opcode_class != "conversion") return one.opcode_class == "fp64";
  const auto [to, from] = types_of(code, one);
  return to == "df" || from == "df";
}

// A deliberate sum in double precision is narrowed after its loop, and so in another block.
Claims find_fp64(const Code& code) {
  Claims claims;
  for (const Indices& work : code.groups([&](auto& one) { return is_double_work(code, one) && !code.is_scalar(one); },
                                         &profile::Instruction::block)) {
    const auto converts = [&](std::string_view to, std::string_view from) {
      return [&code, to, from](uint32_t index) {
        return code[index].opcode_class == "conversion" && types_of(code, code[index]) == std::pair(to, from);
      };
    };
    const auto widened = std::ranges::find_if(work, converts("df", "f"));
    const auto computed =
        std::find_if(widened, work.end(), [&](uint32_t index) { return code[index].opcode_class == "fp64"; });
    if (std::find_if(computed, work.end(), converts("f", "df")) == work.end()) continue;
    claims.push_back({work, code[work[0]].loop && !code.is_counted ? 0 : 0.1,
                      fmt::format("floats are widened, computed on as doubles and narrowed again: {}", code.part(work)),
                      "Write constants with an f, as in 0.1f, and call the float versions of functions."});
  }
  return claims;
}

Claims find_conversions(const Code& code) {
  Claims claims;
  for (const Indices& work : code.by_loop([&](auto& one) {
         return one.opcode_class == "conversion" && !code.is_scalar(one) && !is_double_work(code, one);
       })) {
    if (code.share(work) < 0.05) continue;
    claims.push_back({work, 0.2, fmt::format("a loop has {}: {}", counted(work.size(), "conversion"), code.part(work)),
                      "Keep the values in one type through the loop, and convert before or after it."});
  }
  return claims;
}

// The compiler sums a thread's lanes first if they all have one address, so an atomic of width 1 shows that they do.
Claims find_atomics(const Code& code) {
  Claims claims;
  for (const Indices& atomics : code.by_loop([&](const profile::Instruction& one) {
         return one.opcode_class == "atomic" &&
                (code.is_spirv ? !contains(one.text, "Workgroup") && !contains(one.text, "OpAtomicLoad")
                               : Syntax(one.text).message().space == "global");
       })) {
    const bool has_one_address =
        std::ranges::any_of(atomics, [&](uint32_t index) { return code.is_scalar(code[index]); });
    claims.push_back({atomics, has_one_address ? (code.is_counted ? least_share : 0) : 1.0,
                      has_one_address
                          ? "a loop updates one global address atomically, for all lanes of each thread"
                          : "a loop has global atomics, which are slow if many work-items have the same address",
                      "Sum in a private variable or in local memory, and update global memory once after the loop."});
  }
  return claims;
}

Claims find_narrow_accesses(const Code& code) {
  std::map<uint32_t, Indices> by_block;
  for (const Indices& group : code.is_spirv ? std::vector<Indices>() : find_neighbouring_accesses(code.kernel))
    std::ranges::copy(group, std::back_inserter(by_block[code[group[0]].block]));
  Claims claims;
  for (auto& [block, sends] : by_block) {
    std::ranges::sort(sends);
    claims.push_back(
        {sends,
         code.is_counted       ? 0.03
         : code[sends[0]].loop ? 0
                               : 1.0,
         fmt::format("each work-item moves neighbouring words one at a time, in {}", counted(sends.size(), "send")),
         "Use vload4 and vstore4 or a vector type, or mark the pointers restrict so that the compiler can join them."});
  }
  return claims;
}

// An Xe GPU has no instruction for it, and the sequence that stands in is not told from other arithmetic.
Claims find_divisions(const Code& code) {
  Claims claims;
  for (const Indices& divisions : code.by_loop([&](const profile::Instruction& one) {
         constexpr std::array names = {"OpSDiv", "OpUDiv", "OpSRem", "OpSMod", "OpUMod"};
         return code.is_spirv && one.text[one.text.rfind(' ') + 1] == '%' &&
                std::ranges::any_of(names, [&](auto name) { return contains(one.text, name); });
       })) {
    claims.push_back({divisions, 0.05, "a loop divides integers by a value that is not known when it is compiled",
                      "Give the divisor with -D, or keep the quotient and the remainder up to date by adding."});
  }
  return claims;
}

Claims find_divergence(const Code& code) {
  Claims claims;
  if (!code.is_counted || code.kernel.simd_width < 2) return claims;
  const auto width_of = [&](const profile::Instruction& one) -> uint32_t {
    if (code.is_spirv) return code.kernel.simd_width;
    const Syntax syntax(one.text);
    return syntax.ignores_mask || syntax.is_predicated ? 0 : syntax.width;
  };
  const auto busy_in = [&](const Indices& indices) {
    double lanes = 0;
    double room = 0;
    for (const uint32_t index : indices) {
      const profile::Counts counts = code[index].counts.value_or(profile::Counts());
      lanes += width_of(code[index]) == 0 ? 0 : static_cast<double>(counts.lanes);
      room += static_cast<double>(counts.warps) * width_of(code[index]);
    }
    return room == 0 ? 1 : lanes / room;
  };
  // Lanes that were never launched are not the fault of a branch.
  const double at_entry = code.is_spirv ? busy_in({0}) : 1;
  for (const Indices& body : code.groups([](auto&) { return true; }, &profile::Instruction::loop)) {
    const double busy = busy_in(body);
    if (busy > 0.6 * at_entry || code.share(body) < 0.1) continue;
    claims.push_back(
        {body,
         0.3,
         fmt::format("only {:.0f}% of the lanes are busy in {} that has {}", 100 * busy,
                     code[body[0]].loop ? "a loop" : "code", code.part(body)),
         "Give the work-items of a sub-group similar work: sort or bin it, or let them share one item's loop.",
         {{"lanes_busy", busy}}});
  }
  return claims;
}

void place(const Code& code, const Claim& claim, const profile::UserCode& user_code, profile::Finding& finding) {
  std::map<std::pair<std::string_view, uint32_t>, double> lines;
  double most = -1;
  for (const uint32_t index : claim.instructions) {
    finding.offsets.push_back(code[index].offset);
    if (!code[index].location) continue;
    const binary::InlineChain& chain = code.kernel.locations[*code[index].location];
    const binary::SourceFrame& frame = user_code.place_of(chain);
    const double weight = lines[{frame.file, frame.line}] += code.weights[index];
    if (weight > most)
      std::tie(most, finding.file, finding.line, finding.inline_stack) =
          std::tie(weight, frame.file, frame.line, chain);
  }
}

// The compiler copies loops, and the copies of one line have one cause. The busiest speaks for them.
Claims merge_copies(const Code& code, Claims claims, const profile::UserCode& user_code) {
  Claims merged;
  std::map<std::pair<std::string, uint32_t>, size_t> by_line;
  for (Claim& claim : claims) {
    profile::Finding where;
    place(code, claim, user_code, where);
    const auto [entry, is_new] = by_line.try_emplace({where.file, where.line}, merged.size());
    if (is_new || where.line == 0) {
      merged.push_back(std::move(claim));
      continue;
    }
    Claim& first = merged[entry->second];
    if (code.share(claim.instructions) > code.share(first.instructions)) std::swap(first, claim);
    std::ranges::copy(claim.instructions, std::back_inserter(first.instructions));
    std::ranges::sort(first.instructions);
  }
  return merged;
}

}  // namespace

profile::Advice advise(const profile::Kernel& kernel, const std::vector<std::string>& rules,
                       const profile::UserCode& user_code) {
  constexpr auto table = std::to_array<std::pair<std::string_view, Claims (*)(const Code&)>>(
      {{"register-spill", find_spills},
       {"local-array", find_local_arrays},
       {"unvectorized-access", find_narrow_accesses},
       {"hot-atomic", find_atomics},
       {"divergent-branch", find_divergence},
       {"type-conversion", find_conversions},
       {"accidental-fp64", find_fp64},
       {"integer-division", find_divisions}});
  const Code code(kernel);
  const binary::NameParts name = binary::split_name(binary::demangle(kernel.name));
  profile::Advice advice;
  for (const auto& [rule, find] : table) {
    if (std::ranges::count(rules, rule) == 0) continue;
    // A finding is known by its turn among its rule's, which moved lines and renamed registers leave alone.
    for (size_t turn = 0; Claim & claim : merge_copies(code, find(code), user_code)) {
      const std::string identity = fmt::format("{} {}{} {}", rule, name.scope, name.base, turn++);
      const double share = code.share(claim.instructions);
      const bool warns = share >= claim.warns_from && share > 0;
      if (!warns && share < least_share) continue;
      profile::Finding& finding = advice.findings.emplace_back(profile::Finding{
          std::string(rule), warns ? "warning" : "note", code.is_counted ? "exact" : "static", short_hash(identity)});
      place(code, claim, user_code, finding);
      claim.metrics["share"] = share;
      for (const auto& [metric, value] : claim.metrics) finding.metrics[metric] = std::round(1000 * value) / 1000;
      std::tie(finding.message, finding.fix) = std::pair(std::move(claim.message), std::move(claim.fix));
    }
  }
  std::ranges::stable_sort(advice.findings, std::greater(), [](const profile::Finding& one) {
    return std::pair(one.severity == "warning", one.metrics.at("share"));
  });
  return advice;
}

}  // namespace warpsight::xe
