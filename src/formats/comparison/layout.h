// A comparison as people read it: what is said and in which order, whether it ends up as text or as Markdown.
#pragma once

#include "formats/comparison/comparison.h"
#include "formats/text/passage.h"

namespace warpsight::formats {

std::vector<Passage> lay_out(const compare::Result& result, const ComparisonView& view);
std::string failure_line(const compare::Failure& failure, bool with_variant);

}  // namespace warpsight::formats
