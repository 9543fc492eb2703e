#include "collect/agent/cuda/images.h"

#include <algorithm>

namespace warpsight::agent {
namespace {

// 0 for a format whose texels are compressed, or lie in several planes.
uint32_t texel_bytes_of(CUarray_format format, unsigned channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4 * channels;
    default: break;
  }
  if (format < CU_AD_FORMAT_UNORM_INT8X1 || format > CU_AD_FORMAT_SNORM_INT16X4) return 0;
  // These name their channels: one, two and four of 8 bits, then of 16, and then the same with a sign.
  const unsigned place = format - CU_AD_FORMAT_UNORM_INT8X1;
  return 1U << (place % 3 + place / 3 % 2);
}

void describe_array(CUarray array, wire::Image& image) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  if (Driver::get().array_shape(&shape, array) != CUDA_SUCCESS) return;
  image.texel_bytes = texel_bytes_of(shape.Format, shape.NumChannels);
  image.bytes = image.texel_bytes * shape.Width * std::max<size_t>(shape.Height, 1) * std::max<size_t>(shape.Depth, 1);
}

wire::Image describe_resource(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC& resource) {
  wire::Image image{static_cast<uint32_t>(handle), is_surface};
  const auto& memory = resource.res;
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    image.texel_bytes = texel_bytes_of(memory.linear.format, memory.linear.numChannels);
    image.bytes = memory.linear.sizeInBytes;
  } else if (resource.resType == CU_RESOURCE_TYPE_PITCH2D) {
    image.texel_bytes = texel_bytes_of(memory.pitch2D.format, memory.pitch2D.numChannels);
    image.bytes = image.texel_bytes * memory.pitch2D.width * memory.pitch2D.height;
  } else if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    describe_array(memory.array.hArray, image);
  } else if (CUarray finest = nullptr;
             Driver::get().mipmap_level(&finest, memory.mipmap.hMipmappedArray, 0) == CUDA_SUCCESS) {
    describe_array(finest, image);
  }
  return image;
}

}  // namespace

wire::Image image_made_by(CUpti_CallbackId id, const void* parameters) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuSurfObjectCreate) {
    const auto& call = arguments_as<cuSurfObjectCreate_params>(parameters);
    return describe_resource(*call.pSurfObject, true, *call.pResDesc);
  }
  const auto& call = arguments_as<cuTexObjectCreate_params>(parameters);
  return describe_resource(*call.pTexObject, false, *call.pResDesc);
}

}  // namespace warpsight::agent
