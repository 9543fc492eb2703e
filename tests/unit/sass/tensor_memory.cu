// The instructions of sm_100's tensor memory. It is only compiled.
#include <cstdint>

#define OUT2(at) "=r"(r[at]), "=r"(r[(at) + 1])
#define OUT4(at) OUT2(at), OUT2((at) + 2)
#define IN4(at) "r"(r[at]), "r"(r[(at) + 1]), "r"(r[(at) + 2]), "r"(r[(at) + 3])
#define FOUR "{%0, %1, %2, %3}"
#define EIGHT "{%0, %1, %2, %3, %4, %5, %6, %7}"
#define PRODUCT(form, a, more)                                                                       \
  asm volatile("{.reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma" form " [%0], " a ", %2, %3, " more \
               "p;}" ::"r"(base),                                                                    \
               "l"(left), "l"(right), "r"(kind), "r"(trip), "r"(base + 64), "r"(base + 96))

extern "C" __global__ void tensor_memory(uint32_t* out, uint64_t left, uint64_t right, uint32_t kind, int trips) {
  __shared__ uint32_t slot;
  __shared__ uint64_t barrier;
  const auto shared = [](void* pointer) { return static_cast<uint32_t>(__cvta_generic_to_shared(pointer)); };
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 128;" ::"r"(shared(&slot)) : "memory");
  __syncthreads();
  const uint32_t base = slot;
  for (int trip = 0; trip < trips && threadIdx.x == 0; ++trip, left += 2, right += 2) {
    PRODUCT(".cta_group::1.kind::f16", "%1", "");
    PRODUCT(".cta_group::1.kind::tf32", "[%5]", "");
    PRODUCT(".cta_group::1.kind::i8", "%1", "{%3, %4, %5, %6}, ");
    PRODUCT(".cta_group::1.kind::f8f6f4", "%1", "");
    PRODUCT(".cta_group::1.kind::mxf4.block_scale", "%1", "[%5], [%6], ");
    asm volatile("tcgen05.cp.cta_group::1.128x256b [%0], %1;" ::"r"(base), "l"(left));
    asm volatile("tcgen05.shift.cta_group::1.down [%0];" ::"r"(base));
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(shared(&barrier)));
    asm volatile(
        "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(
            shared(&barrier)),
        "h"(uint16_t{3}));
  }
  uint32_t r[29];
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x8.b32 " EIGHT ", [%8];" : OUT4(0), OUT4(4) : "r"(base));
  asm volatile("tcgen05.ld.sync.aligned.16x256b.x2.b32 " EIGHT ", [%8];" : OUT4(8), OUT4(12) : "r"(base));
  asm volatile("tcgen05.ld.sync.aligned.16x128b.x2.b32 " FOUR ", [%4];" : OUT4(16) : "r"(base));
  asm volatile("tcgen05.ld.sync.aligned.16x64b.x4.pack::16b.b32 " FOUR ", [%4];" : OUT4(20) : "r"(base));
  asm volatile("tcgen05.ld.sync.aligned.16x32bx2.x4.b32 " FOUR ", [%4], 16;" : OUT4(24) : "r"(base));
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(r[28]) : "r"(base));
  asm volatile("tcgen05.wait::ld.sync.aligned;");
  asm volatile("tcgen05.st.sync.aligned.32x32b.x8.b32 [%8], " EIGHT ";" ::IN4(0), IN4(4), "r"(base));
  asm volatile("tcgen05.st.sync.aligned.16x256b.x1.b32 [%4], " FOUR ";" ::IN4(8), "r"(base));
  asm volatile("tcgen05.wait::st.sync.aligned;");
  for (int at = 12; at < 29; ++at) out[at * 32 + threadIdx.x] = r[at];
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 128;" ::"r"(base));
}
