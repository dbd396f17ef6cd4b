// A team is 2^lane_bits threads, from part of a warp to a whole block. Either it holds its row in
// registers, or it reads it from the cache again for each pass.
#include "sheaf/core/fused/row_kernels.h"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/map/formula.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/map/formulas.inc"
// This needs those.
#include "sheaf/core/fused/row_passes.inc"

template <int kCount>
inline constexpr int kHeld = kCount > 1 ? RowPolicy::kHeldVectors : RowPolicy::kHeldElements;

template <class T, int kCount, bool kHolds, bool kGrads>
struct Team {
  using Index = std::conditional_t<kHolds, int, int64_t>;
  using V = T;
  using Values = Vector<T, kCount>;

  struct Element {
    __device__ T grad() const { return own_grad; }
    __device__ T weight() const { return Fetch(kernel.weight); }
    __device__ T bias() const { return Fetch(kernel.bias); }
    /// The compiler reads a vector once for all its elements.
    __device__ T Fetch(const void* parameter) const {
      using Words = std::conditional_t<kCount == 1, T, uint4>;
      const Words words =
          __ldg(reinterpret_cast<const Words*>(static_cast<const T*>(parameter) + at));
      return BitCast<Values>(words).at[k];
    }

    const RowKernel& kernel;
    Index at;
    int k;
    T x, own_grad;
  };

  __device__ Team(const RowKernel& given, int lane_bits)
      : kernel(given),
        lanes(1 << lane_bits),
        rank(threadIdx.x & (lanes - 1)),
        row(Least(ThreadIndex() >> lane_bits, given.layout.bags - 1)),
        is_real(ThreadIndex() >> lane_bits == row),
        begin(kHolds ? row * given.layout.longest : given.layout.Begin(row)),
        length(!is_real ? 0
               : kHolds ? given.layout.longest
                        : given.layout.Begin(row + 1) - begin) {
#pragma unroll
    for (int i = 0; i < kHeld<kCount>; ++i) {
      if (!kHolds || PlaceOf(i) >= length) break;
      held[i] = Values::Load(in() + PlaceOf(i));
      if constexpr (kGrads) grads[i] = Values::Load(grad() + PlaceOf(i));
    }
  }

  __device__ const T* in() const { return static_cast<const T*>(kernel.x) + begin; }
  __device__ const T* grad() const { return static_cast<const T*>(kernel.grad) + begin; }
  __device__ T* out() const { return static_cast<T*>(kernel.out) + begin; }
  __device__ int PlaceOf(int i) const { return (i * lanes + rank) * kCount; }

  /// Calls `visit(element, x)`, where `x` can be changed if `changes` says so.
  template <class Visitor>
  __device__ __forceinline__ void ForEach(bool changes, const Visitor& visit) {
    const auto visit_vector = [&](Index at, Values& values, const Values& own_grads) {
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        visit(Element{kernel, at, k, values.at[k], own_grads.at[k]}, values.at[k]);
    };
#pragma unroll
    for (int i = 0; i < kHeld<kCount>; ++i) {
      if (kHolds && PlaceOf(i) < length) visit_vector(PlaceOf(i), held[i], grads[i]);
    }
    constexpr int kLoads = kHeld<kCount>;
    const int step = lanes * kCount;
#pragma unroll 1
    for (Index at = PlaceOf(0); !kHolds && at < length; at += kLoads * step) {
      Values values[kLoads], own_grads[kLoads] = {};
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        if (at + i * step >= length) break;
        values[i] = Values::Load((is_replaced ? out() : in()) + at + i * step);
        if constexpr (kGrads) own_grads[i] = Values::Load(grad() + at + i * step);
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        if (at + i * step >= length) break;
        visit_vector(at + i * step, values[i], own_grads[i]);
        if (changes) values[i].Store(out() + at + i * step);
      }
    }
  }

  /// `merge` must not mind the order of its arguments.
  template <class Term, class Merge>
  __device__ __forceinline__ T Fold(T start, const Term& term, const Merge& merge) {
    __shared__ T of_warp[RowPolicy::kMostThreads / kWarp];
    T total = start;
    ForEach(false, [&](const Element& element, T&) { total = merge(total, term(element)); });
    for (int gap = 1; gap < Least(lanes, kWarp); gap *= 2)
      total = merge(total, __shfl_xor_sync(kAllLanes, total, gap));
    if (lanes <= kWarp) return total;
    __syncthreads();
    if (rank % kWarp == 0) of_warp[threadIdx.x / kWarp] = total;
    __syncthreads();
    total = of_warp[(threadIdx.x - rank) / kWarp + rank % (lanes / kWarp)];
    for (int gap = 1; gap < lanes / kWarp; gap *= 2)
      total = merge(total, __shfl_xor_sync(kAllLanes, total, gap));
    return total;
  }

  __device__ __forceinline__ T Sum(const auto& term) {
    return Fold(0, term, [](T a, T b) { return a + b; });
  }
  __device__ __forceinline__ T Peak(const auto& term) {
    return Fold(Lowest<T>(), term, [](T a, T b) { return Larger(a, b); });
  }
  __device__ __forceinline__ void Replace(const auto& value) {
    ForEach(true, [&](const Element& element, T& x) { x = value(element); });
    is_replaced = true;
  }

  __device__ T At(int64_t i) const { return in()[i]; }
  __device__ void Keep(T* to, T value) const {
    if (rank == 0 && is_real) *to = value;
  }
  /// For all the teams of a block, which must keep in step.
  __device__ bool IsAnywhere(bool condition) const { return __syncthreads_or(condition); }

  __device__ __forceinline__ void Set(int64_t i, T value) {
    Store();
    lanes > kWarp ? __syncthreads() : __syncwarp();
    Keep(out() + i, value);
  }

  __device__ __forceinline__ void Store() {
#pragma unroll
    for (int i = 0; i < kHeld<kCount>; ++i) {
      if (kHolds && is_replaced && PlaceOf(i) < length) held[i].Store(out() + PlaceOf(i));
    }
    is_replaced = false;
  }

  const RowKernel& kernel;
  const int lanes, rank;
  const int64_t row;
  const bool is_real;  ///< Teams past the last row go along, to keep in step, and write nothing.
  const int64_t begin;
  const Index length;
  bool is_replaced = false;
  Values held[kHeld<kCount>] = {}, grads[kHeld<kCount>] = {};
};

template <class Tag, class T, int kCount, bool kHolds>
__global__ void __launch_bounds__(RowPolicy::kMostThreads, 2)
    RunRows(const __grid_constant__ RowKernel kernel, int lane_bits) {
  Team<T, kCount, kHolds, kReadsGrad<Tag>> team(kernel, lane_bits);
  Run(Tag(), team, kernel);
  team.Store();
}

template <class T>
struct SumParameters {
  __device__ void operator()(int64_t i) const {
    const int64_t piece = i / width, column = i - piece * kernel.width;
    const int64_t end = Least(kernel.rows, (piece + 1) * kernel.piece_rows);
    double weight = 0, bias = 0;
#pragma unroll 8
    for (int64_t row = piece * kernel.piece_rows; row < end; ++row) {
      const int64_t at = row * kernel.width + column;
      kernel.Add(static_cast<const RowMoments<T>*>(kernel.kept)[row],
                 static_cast<const T*>(kernel.x)[at], static_cast<const T*>(kernel.grad)[at],
                 weight, bias);
    }
    kernel.out[i + piece * kernel.width] = weight;
    kernel.out[i + (piece + 1) * kernel.width] = bias;
  }

  NormParametersKernel kernel;
  Divider width;
};

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const RowKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const Layout& layout = kernel.layout;
  const int64_t length = layout.offsets
                             ? Greatest<int64_t>(layout.rows / layout.bags, kWarp * kHeld<1>)
                             : layout.longest;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    constexpr int kCount = kPerVector<T>;
    bool wide = !layout.offsets && length % kCount == 0;
    for (const void* address : {kernel.x, kernel.grad, kernel.weight, kernel.bias})
      wide &= IsAligned(address, 16);
    const int64_t lanes = CeilDiv(length, wide ? kCount * kHeld<kCount> : kHeld<1>);
    const int64_t fewest = Least<int64_t>(wide ? length / kCount : length, RowPolicy::kFewestLanes);
    const int lane_bits = BitsFor(Least<int64_t>(Greatest(lanes, fewest), RowPolicy::kMostThreads));
    const int threads = Greatest(1 << lane_bits, RowPolicy::kFewestThreads);
    VisitRowOperation(kernel.operation, [&]<class Tag>(Tag) {
      auto run = wide ? RunRows<Tag, T, kCount, false> : RunRows<Tag, T, 1, false>;
      if constexpr (std::is_same_v<T, float>) {
        if (!layout.offsets && lanes <= RowPolicy::kMostThreads)
          run = wide ? RunRows<Tag, T, kCount, true> : RunRows<Tag, T, 1, true>;
      }
      Queue(stream, run, CeilDiv(kernel.layout.bags << lane_bits, threads), threads, kernel,
            lane_bits);
    });
  });
}

void RunOnCuda(Device device, const NormParametersKernel& kernel) {
  const cuda::Stream stream(device);
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    cuda::Loop(stream, CeilDiv(kernel.rows, kernel.piece_rows) * kernel.width,
               cuda::SumParameters<T>{kernel, Divider(kernel.width)});
  });
}

}  // namespace sheaf::detail
