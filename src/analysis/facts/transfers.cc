#include "analysis/facts/transfers.h"

#include "profile/rollup.h"

namespace warpsight::analysis {
namespace {

constexpr double largest_copy_bytes = 256 << 10;  // it has to fit in shared memory
constexpr double most_bytes_of_a_fetch = 32;      // a sector for each lane

}  // namespace

std::vector<Transfer> find_transfers(const Code& code, const Workload& workload) {
  std::vector<Transfer> transfers;
  for (uint32_t at = 0; at < code.size(); ++at) {
    const double lanes = workload.warps[at] * workload.lanes_on[at];
    std::optional<sass::IndirectAccess> form = sass::indirect_access(code.native(at));
    if (!form || lanes == 0) continue;
    Transfer& transfer = transfers.emplace_back(Transfer{at, std::move(*form)});
    const profile::Instruction& instruction = code.kernel.listing.instructions[at];
    const profile::Access* seen = profile::entry_at(code.kernel.measured.accesses, instruction.offset);
    if (seen != nullptr && seen->moved && workload.counted) {
      const double scale = workload.warps[at] / static_cast<double>(instruction.counts->warps);
      transfer.is_known = true;
      transfer.bytes = scale * static_cast<double>(seen->moved->bytes);
      transfer.delivered = scale * static_cast<double>(seen->moved->delivered);
      transfer.array = seen->array;
    } else {
      transfer.bytes = transfer.is_copy() ? workload.warps[at] * largest_copy_bytes : lanes * most_bytes_of_a_fetch;
    }
  }
  return transfers;
}

}  // namespace warpsight::analysis
