// A fetch from a texture does not say how wide a texel is, so each texture and surface is described as it is made.
#pragma once

#include "collect/agent/cuda/cuda_api.h"
#include "collect/wire/messages.h"

namespace warpsight::agent {

inline constexpr std::array image_making_calls = {CUPTI_DRIVER_TRACE_CBID_cuTexObjectCreate,
                                                  CUPTI_DRIVER_TRACE_CBID_cuSurfObjectCreate};

// At the end of one of those calls, if it succeeded.
wire::Image image_made_by(CUpti_CallbackId id, const void* parameters);

}  // namespace warpsight::agent
