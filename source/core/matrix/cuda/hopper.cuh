// The instructions that only compute capability 9.0 has, and only in code built for sm_90a. A
// *group* is four consecutive warps, which multiply together.
#pragma once

#include <cstdint>

#include "sheaf/core/kernel/cuda/instructions.cuh"

namespace sheaf::detail::cuda {

inline constexpr int kGroupThreads = 128;

/// A barrier in shared memory. Each of its rounds ends when so many have arrived.
class Barrier {
 public:
  __device__ void Start(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(SharedAddress(this)), "r"(arrivals)
                 : "memory");
  }
  __device__ void Arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(SharedAddress(this)) : "memory");
  }
  /// Arrives once the copies that this thread has started are done.
  __device__ void ArriveAfterCopies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(SharedAddress(this))
                 : "memory");
  }
  /// Waits for the end of that round, which is this one or the last. Round -1 has ended.
  __device__ void Await(unsigned round) {
    for (uint32_t has_ended = 0; !has_ended;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
          : "=r"(has_ended)
          : "r"(SharedAddress(this)), "r"(round % 2)
          : "memory");
    }
  }

 private:
  uint64_t state_;
};

/// Starts to bring a line into the second cache.
__device__ inline void StartPrefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Lets the tensor cores see what this thread has stored in shared memory.
__device__ inline void PublishStores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Each thread of a group gives up registers, or takes those that other groups gave up.
template <int kCount>
__device__ void LowerRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ void RaiseRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

/// Rows of eight vectors in shared memory, as the tensor cores read them.
template <int kRows>
struct alignas(1024) Panel {
  __device__ float4& At(int row, int vector) { return vectors[row][vector ^ row % 8]; }

  /// Describes vectors 2 `step` and 2 `step` + 1 of each row.
  __device__ uint64_t Step(int step) const {
    constexpr uint64_t kSwizzled = uint64_t{1} << 62, kEightRows = uint64_t{1024 / 16} << 32;
    return kSwizzled | kEightRows | ((SharedAddress(this) & 0x3ffff) / 16 + 2 * step + (1 << 16));
  }

  float4 vectors[kRows][8];
};

#define SHEAF_8(i)                                                                            \
  "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3]), "+f"(c[i + 4]), "+f"(c[i + 5]), \
      "+f"(c[i + 6]), "+f"(c[i + 7])
#define SHEAF_32(i) SHEAF_8(i), SHEAF_8(i + 8), SHEAF_8(i + 16), SHEAF_8(i + 24)
#define SHEAF_FACTORS \
  "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(step), "r"(static_cast<int>(adds))
#define SHEAF_FIRST_32                                                                         \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

/// Starts the TF32 products of each warp's square with a step of a panel of 64 or 128 rows. Each
/// four of `c` are those with 8 rows, as in AddProducts. Unless it `adds`, they replace `c`.
__device__ inline void StartProducts(float (&c)[32], const Square& a, uint64_t step, bool adds) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %37, 0;"
      "wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {" SHEAF_FIRST_32
      "}, {%32, %33, %34, %35}, %36, p, 1, 1; }"
      : SHEAF_32(0)
      : SHEAF_FACTORS);
}

__device__ inline void StartProducts(float (&c)[64], const Square& a, uint64_t step, bool adds) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %69, 0;"
      "wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 {" SHEAF_FIRST_32
      ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, "
      "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
      "}, {%64, %65, %66, %67}, %68, p, 1, 1; }"
      : SHEAF_32(0), SHEAF_32(32)
      : SHEAF_FACTORS);
}

#undef SHEAF_8
#undef SHEAF_32
#undef SHEAF_FACTORS
#undef SHEAF_FIRST_32

/// Comes between the making of the squares and the first products.
template <int kCount>
__device__ void BeforeProducts(Square (&first)[kCount], Square (&second)[kCount]) {
#pragma unroll
  for (int i = 0; i < 4 * kCount; ++i)
    asm volatile("" : "+r"(first[i / 4].at[i % 4]), "+r"(second[i / 4].at[i % 4])::"memory");
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Waits for the group's products. The compiler may read `c` only after that.
template <int kCount>
__device__ void FinishProducts(float (&c)[kCount]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (float& sum : c) asm volatile("" : "+f"(sum)::"memory");
}

}  // namespace sheaf::detail::cuda
