// The code in the scenarios' modules. The stand-in driver runs none of it: it does what thread 0 would, and takes a
// microsecond for each that it adds. With another STRIDE, the kernels have the same names and other code.
#include <type_traits>

#ifndef KIND
#define KIND dense
#define STRIDE 1
#endif

// Where a thread adds decides how its kernel can be counted.
enum class Kind {
  dense,      // by an echo at any time
  gathering,  // by an echo while its data lasts
  polling,    // only by a twin in its place
};

constexpr Kind kind = Kind::KIND;

__constant__ unsigned bias;

__device__ unsigned place_of_thread(const unsigned* more) {
  if (kind == Kind::dense) return STRIDE * threadIdx.x;
  using Place = std::conditional_t<kind == Kind::polling, const volatile unsigned, const unsigned>;
  return STRIDE * static_cast<Place*>(more)[threadIdx.x + 1];
}

#define ADDING_KERNEL(name, amount)                                                                                  \
  extern "C" __global__ void name(unsigned* __restrict__ totals, const unsigned* __restrict__ more, unsigned work) { \
    totals[place_of_thread(more)] += work + more[threadIdx.x] + (amount);                                            \
  }

ADDING_KERNEL(add, 0)
ADDING_KERNEL(add_again, 0)
ADDING_KERNEL(add_bias, bias)
// The stand-in gives it a stack of 16 KiB.
ADDING_KERNEL(add_with_stack, 0)

// It ends when a second launch has begun.
extern "C" __global__ void meet(unsigned* arrivals, const unsigned* /*more*/, unsigned /*work*/) {
  atomicAdd(arrivals, 1);
  while (*static_cast<volatile unsigned*>(arrivals) < 2) {
  }
}
