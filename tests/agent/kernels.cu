// The code in the scenarios' modules. The stand-in driver runs none of it: it does what thread 0 would, and takes a
// microsecond for each that it adds. With OTHER defined, the kernels have the same names and other code.
#ifdef OTHER
constexpr unsigned stride = 3;
#else
constexpr unsigned stride = 1;
#endif

__constant__ unsigned bias;

#define ADDING_KERNEL(name, amount)                                                                                  \
  extern "C" __global__ void name(unsigned* __restrict__ totals, const unsigned* __restrict__ more, unsigned work) { \
    totals[stride * threadIdx.x] += work + more[threadIdx.x] + (amount);                                             \
  }

ADDING_KERNEL(add, 0)
ADDING_KERNEL(add_again, 0)
ADDING_KERNEL(add_bias, bias)
// The stand-in gives it a stack of 16 KiB.
ADDING_KERNEL(add_with_stack, 0)

// It ends when a second launch has begun.
extern "C" __global__ void meet(unsigned* arrivals, const unsigned* /*more*/, unsigned /*work*/) {
  atomicAdd(arrivals, 1);
  while (atomicAdd(arrivals, 0) < 2) {
  }
}
