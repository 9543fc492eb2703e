// A kernel that launches another.
#include "numbers.cuh"

extern "C" __global__ void child(int* values) { values[threadIdx.x + 999 - 31] += 1; }

extern "C" __global__ void parent(int* values) {
#ifdef __NVCC__
  child<<<1, 32>>>(values);
#else
  *values = 0;
#endif
}

int main() {
  allocate();
  for (int step = 0; step < 3; ++step) parent<<<1, 1>>>(numbers);
  print_last_number();
}
