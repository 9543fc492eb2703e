// What the driver tells CUPTI of.
#pragma once

#include "kernels.h"

namespace stand_in {

void record_launch(const Launch& launch, const Stream& stream, const std::shared_ptr<Work>& work);
void record_copy(CUpti_ActivityMemcpyKind kind, size_t size, const Stream& stream, const std::shared_ptr<Work>& work);
// Whether graphs are timed whole just now.
bool times_whole_graphs();
// Puts one record in place of those that the call under way has made.
void record_as_whole_graph();
bool is_sampling();
void sample_launch(const Launch& launch, const std::shared_ptr<Work>& work);

// The body of a function of CUPTI. `body` runs under the lock, and gives the result.
#define STAND_IN_CUPTI_CALL return stand_in::CuptiCall{__func__} << [&]() -> CUptiResult

struct CuptiCall {
  const char* name;

  CUptiResult operator<<(const std::function<CUptiResult()>& body) const;
};

}  // namespace stand_in
