// Reads of a neighbourhood. Since Volta, textures and global loads share one cache, so a texture gains only what its
// unit does for free: interpolation, clamping, conversion to float, and a layout that keeps both axes close.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr size_t longest_address_work = 64;
constexpr double least_gain_of_addressing = 1.5;

struct AddressWork {
  Indices instructions;
  size_t roundings = 0;
  bool clamped = false;
};

// What a load's address is made by, back to the coordinates that it was rounded from.
AddressWork work_behind(const Analysis& analysis, const Accesses& loads) {
  const Code& code = analysis.code;
  AddressWork work;
  std::set<uint32_t> met;
  const auto follow = [&](ValueId value) {
    const ir::Value& made = code.values[value];
    const bool is_made = made.kind == ir::Value::Kind::result || made.kind == ir::Value::Kind::choice;
    if (is_made && met.insert(made.at).second) work.instructions.push_back(made.at);
  };
  for (const Access* load : loads)
    follow(analysis.slice.address_terms(analysis.slice.sites[load - analysis.accesses.data()])[0]);
  for (size_t next = 0; next < std::min(work.instructions.size(), longest_address_work * loads.size()); ++next) {
    const uint32_t at = work.instructions[next];
    const sass::Function function = code.function(at);
    work.roundings += function == sass::Function::unknown && code.native(at).opcode == sass::Op::F2I ? 1 : 0;
    work.clamped |= function == sass::Function::extreme || function == sass::Function::add_extreme;
    if (function == sass::Function::unknown) continue;
    for (const ir::Use& input : code.values.uses_of(at)) follow(input.value);
  }
  std::erase_if(work.instructions, [&](uint32_t at) { return is_load_or_store(code[at].opcode_class); });
  return work;
}

// Interpolation weighs its taps, or their differences, where a sum over a box only adds them.
bool is_weighed(const Code& code, uint32_t at, int steps_left = 4) {
  using enum sass::Op;
  return steps_left > 0 && std::ranges::any_of(code.consumers(at), [&](uint32_t user) {
           const sass::Instruction& native = code.native(user);
           const bool passes_on = native.is(FADD, DADD, HADD2, IADD3, PRMT, FSEL, SEL) ||
                                  code[user].opcode_class == ir::OpcodeClass::conversion;
           return native.is(FMUL, FFMA, DMUL, DFMA, HMUL2, HFMA2, IMAD) ||
                  (passes_on && is_weighed(code, user, steps_left - 1));
         });
}

// The texture unit filters neither doubles nor integers of 32 bits.
bool can_be_filtered(const Code& code, const Access& load) {
  return std::ranges::none_of(code.consumers(load.at), [&](uint32_t user) {
    return code[user].opcode_class == ir::OpcodeClass::fp64 ||
           (load.bytes >= 4 && code.native(user).is(sass::Op::I2FP));
  });
}

// Loads through one pointer that are at different places both along a row and across rows.
bool spans_two_axes(const Accesses& loads) {
  std::set<uint32_t> places;
  for (const Access* load : loads) places.insert(load->address());
  const uint32_t bytes = loads.front()->bytes;
  const auto has_gap = [&](auto test) {
    return std::ranges::adjacent_find(places, [&](uint32_t a, uint32_t b) { return test(b - a); }) != places.end();
  };
  return has_gap([&](uint32_t gap) { return gap == bytes; }) &&
         has_gap([](uint32_t gap) { return gap > line_bytes; }) &&
         loads.front()->lane_stride == static_cast<int32_t>(bytes);
}

Claims find_wants_texture(const Analysis& analysis) {
  std::map<std::pair<Base, std::optional<uint32_t>>, Accesses> images;
  for (const Access* load : accesses_where(
           analysis, [](const Access& one) { return one.is_global() && one.kind == Access::Kind::load && one.base; }))
    images[{load->base, analysis.code.outermost_loop_of(load->at)}].push_back(load);
  Claims claims;
  for (const auto& [image, loads] : images) {
    if (loads.size() < 2 || is_stored_to(analysis, image.first)) continue;
    const bool is_computed = (loads.front()->origins & origin::opaque) != 0;
    if (!is_computed && (loads.size() < 4 || !spans_two_axes(loads))) continue;
    const AddressWork work = work_behind(analysis, loads);
    const auto is_tap = [&](const Access* load) {
      return is_weighed(analysis.code, load->at) && can_be_filtered(analysis.code, *load);
    };
    // Copies of an unrolled look-up round their own coordinates; the taps of one filter share theirs.
    const bool interpolates = (loads.front()->origins & origin::rounded) != 0 && work.roundings != 0 &&
                              work.roundings < loads.size() && std::ranges::any_of(loads, is_tap);
    if (is_computed && !interpolates) continue;
    Claim& claim =
        claims.emplace_back(Claim{instructions_of(loads), interpolates ? Strength::likely : Strength::pattern});
    // Numba has no textures, and without interpolation one gains too little to foresee.
    if (language_of(analysis.code.kernel) == Language::numba) claim.strength = Strength::remark;
    if (!interpolates) claim.least_gain = least_gain_of_addressing;
    if (interpolates || work.clamped)
      claim.change.saved = analysis.costs.of(work.instructions) * analysis.launch.tuning.saved_by_texture;
    Cost fetches =
        analysis.costs.of(claim.instructions) * (interpolates ? analysis.launch.tuning.saved_by_texture : 0.1);
    fetches.busy[dram] = 0;
    claim.change.saved += fetches;
    // The texture unit filters for four lanes in a cycle, and so takes two cycles for each tap of a warp.
    for (const Access* load : interpolates ? loads : Accesses())
      claim.change.saved.busy[l1] -= 1.5 * analysis.workload.warps[load->at];
    claim.identity = describe_base(image.first, analysis.slice.constants);
    claim.metrics = {{"loads", loads.size()}, {"address_instructions", work.instructions.size()}};
    claim.message = interpolates ? fmt::format(
                                       "{} loads around a rounded coordinate, with {} instructions for their "
                                       "addresses, look like interpolation by hand",
                                       loads.size(), work.instructions.size())
                                 : fmt::format("{} loads read a neighbourhood of a read-only array{}", loads.size(),
                                               work.clamped ? ", clamped at its edges" : "");
    claim.fix = interpolates ? "Bind the array to a texture object with cudaFilterModeLinear: one fetch clamps and "
                               "interpolates, with weights of 8 bits."
                             : "Try a texture object, which clamps for free and keeps neighbours in both axes close. "
                               "It shares L1 with plain loads, so measure it.";
  }
  return claims;
}

}  // namespace

const Rule rules::wants_texture = {.place = 8,
                                   .name = "wants-texture",
                                   .fires_on = "Read-only neighbourhood access, where the texture path would help",
                                   .find = find_wants_texture,
                                   .is_for_triton = false};

}  // namespace warpsight::analysis
