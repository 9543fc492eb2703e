// Checks a rewritten kernel against its original, from the instruction words alone.
//
// It shares no code with the rewriter, only the analysis of the original. It shows that:
// - without the added words the code is the original, and every branch leads to the same instruction;
//   only a load that is waited for at once may have gained a scoreboard;
// - added words are of the few known kinds, change no live register, and leave nothing in flight;
// - they touch no register that an earlier instruction may still read or write;
// - the register count covers them, and keeps the occupancy.
#pragma once

#include "target/nvidia/rewrite/rewrite.h"
#include "target/nvidia/sass/hazards.h"

namespace warpsight::rewrite {

// Throws an Error that names the first fault.
void check_rewrite(const sass::Program& original, const sass::RegisterAnalysis& analysis, uint32_t original_registers,
                   const RewrittenKernel& rewritten);

}  // namespace warpsight::rewrite
