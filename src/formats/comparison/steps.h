// The steps of whole programs side by side, which need share no kernel.
#pragma once

#include <functional>

#include "analysis/compare/result.h"
#include "formats/text/passage.h"

namespace warpsight::formats {

// None unless every variant has steps.
std::vector<Passage> step_passages(const compare::Result& result,
                                   const std::function<std::string(const compare::Variant&)>& name_of);

}  // namespace warpsight::formats
