#pragma once

#include <cstdint>
#include <limits>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/cuda/stream.cuh"
#include "sheaf/tensor/fail.h"

namespace sheaf::detail {
namespace cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

/// Adjacent elements that move in one instruction.
template <class T, int kCount>
struct alignas(Least<size_t>(sizeof(T) * kCount, 16)) Vector {
  template <class U>
  __device__ static Vector Load(const U* from) {
    return *reinterpret_cast<const Vector*>(from);
  }
  __device__ void Store(T* to) const { *reinterpret_cast<Vector*>(to) = *this; }

  T at[kCount];
};

/// How many elements the widest load holds.
template <class T>
inline constexpr int kPerVector = 16 / sizeof(T);

/// What a kernel is built to leave out. With a mask it may be NaN too.
enum class Omits { Nothing, NaN, Masked };

/// For launch bounds: so many blocks to a multiprocessor, or as many as it holds.
SHEAF_SHARED constexpr int ResidentBlocks(int wanted, [[maybe_unused]] int threads) {
#if __CUDA_ARCH__ == 750
  return Least(wanted, 1024 / threads);
#else
  return wanted;
#endif
}

/// What each block of a launch gets.
struct BlockSize {
  BlockSize(int count, size_t bytes = 0) : threads(count), shared_bytes(bytes) {}

  int threads;
  size_t shared_bytes;
};

template <class... Parameters, class... Arguments>
void Queue(const Stream& stream, void (*kernel)(Parameters...), int64_t blocks, BlockSize size,
           const Arguments&... arguments) {
  if (blocks == 0) return;
  if (blocks > std::numeric_limits<int>::max()) Fail("CUDA", blocks, " blocks are too many");
  kernel<<<static_cast<unsigned>(blocks), size.threads, size.shared_bytes, stream>>>(arguments...);
  Check(cudaGetLastError(), "launching a kernel");
}

/// Sets each byte of `count` elements.
template <class T>
void SetBytes(const Stream& stream, T* elements, int64_t count, int byte) {
  Check(cudaMemsetAsync(elements, byte, count * sizeof(T), stream), "filling memory");
}

template <class T>
void Clear(const Stream& stream, T* elements, int64_t count) {
  SetBytes(stream, elements, count, 0);
}

__device__ inline int64_t ThreadIndex() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class Body>
__global__ void LoopKernel(int64_t count, const __grid_constant__ Body body) {
  for (int64_t i = ThreadIndex(); i < count; i += int64_t{gridDim.x} * blockDim.x) body(i);
}

/// Calls `body(i)` for each i in [0, count).
template <class Body>
void Loop(const Stream& stream, int64_t count, const Body& body) {
  constexpr int kThreads = 256;
  constexpr int64_t kMostBlocks = 1 << 15;
  Queue(stream, LoopKernel<Body>, Least(CeilDiv(count, kThreads), kMostBlocks), kThreads, count,
        body);
}

}  // namespace cuda

template <class Kernel>
void LoopOnCuda(Device device, const Kernel& kernel) {
  const cuda::Stream stream(device);
  kernel([&](int64_t count, const auto& body, int64_t /*cost*/ = 1) {
    cuda::Loop(stream, count, body);
  });
}

}  // namespace sheaf::detail
