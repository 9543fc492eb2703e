// Kernels for patch_test.cc. Each has one access of shared memory, or one product, that a patch could take out.
extern "C" __global__ void column(const float* in, float* out) {
  __shared__ float tile[1024];
  tile[threadIdx.x] = in[threadIdx.x * 64];
  __syncthreads();
  out[threadIdx.x * 32] = tile[threadIdx.x % 32 * 32];
}

extern "C" __global__ void column_as_bound(const int* in, float* out) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  for (int trip = tile[threadIdx.x % 32 * 32]; trip > 0; --trip) out[threadIdx.x] = __sinf(out[threadIdx.x]);
}

extern "C" __global__ void column_as_index(const int* in, float* out) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[tile[threadIdx.x % 32 * 32]] = 1;
}

extern "C" __global__ void quotient(const float* in, float* out) { out[threadIdx.x] = 3 / in[threadIdx.x]; }

extern "C" __global__ void quotient_as_index(const float* in, float* out) {
  out[static_cast<int>(3 / in[threadIdx.x])] = 1;
}

extern "C" __global__ void either_pointer(float** others, float* out) { *(threadIdx.x < 5 ? *others : out) = 1; }
