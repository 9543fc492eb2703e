#include "target/nvidia/device/arch.h"

#include "base/text.h"

namespace warpsight::device {

std::string Arch::name() const { return suffix == 0 ? fmt::format("sm_{}", sm) : fmt::format("sm_{}{}", sm, suffix); }

std::optional<Arch> Arch::parse(std::string_view text) {
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  Arch arch;
  if (text.ends_with('a') || text.ends_with('f')) {
    arch.suffix = text.back();
    text.remove_suffix(1);
  }
  if (text.size() < 2 || text.size() > 3 || text.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  arch.sm = leading_number(text).value_or(0);
  return arch;
}

std::optional<Limits> limits_of(Arch arch) {
  constexpr uint32_t kib = 1024;
  switch (arch.sm) {
    case 75: return Limits{32, 16, 64 * kib, 256, 0};
    case 80: return Limits{64, 32, 164 * kib, 128, kib};
    case 86:
    case 88: return Limits{48, 16, 100 * kib, 128, kib};
    case 87: return Limits{48, 16, 164 * kib, 128, kib};
    case 89: return Limits{48, 24, 100 * kib, 128, kib};
    case 90:
    case 100:
    case 103: return Limits{64, 32, 228 * kib, 128, kib, 64};
    case 101:
    case 110: return Limits{48, 24, 228 * kib, 128, kib, 24};
    case 120:
    case 121: return Limits{48, 24, 100 * kib, 128, kib, 24};
    default: return std::nullopt;
  }
}

}  // namespace warpsight::device
