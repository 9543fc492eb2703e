// A GPU architecture, as compilers name it, and the limits of its multiprocessors.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace warpsight::device {

inline constexpr uint32_t warp_size = 32;

struct Arch {
  uint32_t sm = 0;  // 90 for sm_90
  char suffix = 0;  // 'a' for code that needs this very chip, 'f' for its family

  std::string name() const;
  // Accepts "sm_90a", "compute_90a" and "90a".
  static std::optional<Arch> parse(std::string_view text);
  friend auto operator<=>(const Arch&, const Arch&) = default;
};

struct Limits {
  uint32_t warps_per_sm = 0;
  uint32_t blocks_per_sm = 0;
  uint32_t shared_bytes_per_sm = 0;
  uint32_t shared_granule = 0;
  uint32_t reserved_shared_bytes = 0;  // taken by the driver for each block
  uint32_t barriers_per_sm = 0;        // named ones; 0 where they set no limit
};

// Nothing for an architecture outside sm_75 to sm_121.
std::optional<Limits> limits_of(Arch arch);

}  // namespace warpsight::device
