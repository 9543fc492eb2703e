// Kernels that compute nothing: they put an array in the order, or the type, that the next kernel takes.
#include "analysis/claim.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

enum class Conversion : uint8_t { none, channels, layout, type };

Conversion conversion_by(const Work& work, const profile::Caller* caller) {
  if (work.kernel == nullptr) return Conversion::none;
  const auto is_named = [&](auto... parts) { return (contains(work.kernel->name, parts) || ...); };
  if (is_named("nchwToNhwc", "nhwcToNchw", "nchw2nhwc", "nhwc2nchw", "tensorTransformGeneric"))
    return Conversion::channels;
  if (is_named("_copy_kernel_cuda", "cupy_copy")) {
    const bool casts = is_named("unrolled_elementwise", "float16_copy") ||
                       (caller != nullptr && caller->backward.starts_with("ToCopy"));
    return casts ? Conversion::type : Conversion::layout;
  }
  return is_named("transpose_readWrite", "wrapped_transpose") ? Conversion::layout : Conversion::none;
}

ProgramClaims find_layout_conversion(const Replay& replay) {
  const Events& events = replay.events;
  std::map<Conversion, Indices> kinds;
  for (const uint32_t at : replay.works())
    kinds[conversion_by(events.works[at], events.profile.timeline.caller(events.works[at].origin.caller))].push_back(
        at);
  // Where there is nothing else, they are what the program is for.
  if (kinds.erase(Conversion::none) == 0) return {};
  ProgramClaims claims;
  for (const auto& [kind, works] : kinds) {
    ProgramClaim& claim = claims.emplace_back(ProgramClaim{.may_be_hidden = kind == Conversion::channels});
    std::map<uint32_t, double> callers;
    double ns = 0;
    for (const uint32_t at : works) {
      claim.edit.work_ns[at] = 0;
      callers[events.works[at].origin.caller] += static_cast<double>(events.works[at].ns());
      ns += static_cast<double>(events.works[at].ns());
    }
    claim.caller = heaviest_caller(events, callers);
    const double count = replay.per_step(static_cast<double>(works.size()));
    claim.metrics = {{"kernels_per_step", count}, {"gpu_ns_per_step", replay.per_step(ns)}};
    claim.message =
        fmt::format("{} a step, of {} in all, only {}", counted(std::max(std::llround(count), 1LL), "kernel"),
                    time_in_words(replay.per_step(ns)),
                    kind == Conversion::channels ? "turn tensors between NCHW and the NHWC that the convolutions take"
                    : kind == Conversion::type   ? "cast an array to another type"
                                                 : "copy an array into another order");
    if (kind == Conversion::channels) {
      claim.fixes = {
          "Keep the tensors in NHWC throughout, and describe them so to cuDNN.",
          "Give the model and its input memory_format=torch.channels_last. Normalization and pooling often gain too."};
    } else if (kind == Conversion::type) {
      claim.fixes = {"Keep the data in the type that it is used in, or cast it once, before the loop."};
    } else {
      claim.fixes = {"Keep the data in the order that it is used in, or turn it once, before the loop.",
                     "Drop the .contiguous() or .reshape() after a transpose, since most ops take views; or keep the "
                     "data in that order."};
    }
  }
  return claims;
}

}  // namespace

const Rule rules::layout_conversion = {.place = 108,
                                       .name = "layout-conversion",
                                       .fires_on = "Kernels that only transpose or cast for the next one",
                                       .find_in_program = find_layout_conversion};

}  // namespace warpsight::analysis
