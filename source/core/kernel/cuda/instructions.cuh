// The instructions of compute capability 8.0 that tiles are made of. Older GPUs never run them.
//
// A warp's lane is 4 g + t. A *square* is 16 rows of two 16-byte vectors. Its four registers are
// word t of the first vector of rows g and g + 8, and then the same of the second.
#pragma once

#include <cstdint>

#include "sheaf/tensor/half.h"

#if __CUDA_ARCH__ >= 800
#define SHEAF_ASM(...) asm volatile(__VA_ARGS__)
#else
#define SHEAF_ASM(...) __trap()
#endif

namespace sheaf::detail::cuda {

struct Square {
  uint32_t at[4];
};

/// The block's dynamic shared memory.
__device__ inline char* SharedBytes() {
  extern __shared__ __align__(16) char shared_bytes[];
  return shared_bytes;
}

__device__ inline uint32_t SharedAddress(const void* address) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(address));
}

/// Starts to copy a vector to shared memory, or unless it `is_real` to write zeros.
__device__ inline void StartCopy(void* to, const void* from, bool is_real) {
  SHEAF_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)), "l"(from),
            "r"(is_real ? 16 : 0)
            : "memory");
}

/// Waits for this thread's copies.
__device__ inline void FinishCopies() { SHEAF_ASM("cp.async.wait_all;" ::: "memory"); }

/// Lane l gives vector l / 16 of row l % 16. If it is `kTurned`, the registers are of 16-bit column
/// g of a vector instead: its rows 2 t and 2 t + 1, and then those 8 further down.
template <bool kTurned = false>
__device__ Square LoadSquare(const char* vector) {
  Square s = {};
  if constexpr (kTurned) {
    SHEAF_ASM("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
              : "=r"(s.at[0]), "=r"(s.at[1]), "=r"(s.at[2]), "=r"(s.at[3])
              : "r"(SharedAddress(vector))
              : "memory");
  } else {
    SHEAF_ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
              : "=r"(s.at[0]), "=r"(s.at[1]), "=r"(s.at[2]), "=r"(s.at[3])
              : "r"(SharedAddress(vector))
              : "memory");
  }
  return s;
}

#define SHEAF_MMA(shape, type)                                                     \
  SHEAF_ASM("mma.sync.aligned." shape ".row.col.f32." type "." type                \
            ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
            : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1))

/// Adds the products of the rows of `a` with 8 rows, of whose two vectors row g has word t in `b0`
/// and `b1`. `c` is their products 2 t and 2 t + 1 with row g, and then with row g + 8. Floats
/// count as TF32.
template <class T>
__device__ void AddProducts(float (&c)[4], const Square& a, uint32_t b0, uint32_t b1) {
  if constexpr (std::is_same_v<T, float>) SHEAF_MMA("m16n8k8", "tf32");
  if constexpr (std::is_same_v<T, Float16>) SHEAF_MMA("m16n8k16", "f16");
  if constexpr (std::is_same_v<T, BFloat16>) SHEAF_MMA("m16n8k16", "bf16");
}

/// Two 16-bit floats in a word.
template <class T>
__device__ uint32_t Paired(float low, float high) {
  uint32_t word = 0;
  if constexpr (std::is_same_v<T, Float16>) {
    SHEAF_ASM("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    SHEAF_ASM("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

/// 2^x in one instruction, with 0 for what would be subnormal.
__device__ inline float QuickExp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

}  // namespace sheaf::detail::cuda

#undef SHEAF_MMA
#undef SHEAF_ASM
