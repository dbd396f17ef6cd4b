#include "sheaf/core/fold/heads.h"
#include "sheaf/core/map/cuda/cells.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

constexpr int kDotThreads = 256;
constexpr int kDotLoads = 4;  // For a lane, until a warp has too few.

/// A member's head has 2^lane_bits lanes.
template <class T, int kCount>
__global__ void __launch_bounds__(kDotThreads)
    FindDots(const __grid_constant__ DotsKernel kernel, BagFinder finder, Divider by_length,
             Divider heads, int lane_bits) {
  using Values = Vector<T, kCount>;
  const Layout& layout = kernel.layout;
  const int64_t team = ThreadIndex() >> lane_bits;
  const int lanes = 1 << lane_bits, rank = threadIdx.x & (lanes - 1);
  const int64_t number = team / heads, head = team - number * heads.divisor();
  const int64_t member = Least(number, layout.rows - 1);
  const int64_t bag = finder.marks ? finder.BagOf(member) : member / by_length;
  const int64_t cell = bag * layout.inner + head * kernel.width;
  const T* const x =
      static_cast<const T*>(kernel.x) + layout.RowOf(member) * layout.inner + head * kernel.width;
  const auto* const centre = static_cast<const T*>(kernel.centre);
  T sum = 0;
#pragma unroll kDotLoads
  for (int64_t c = rank * kCount; c < kernel.width; c += lanes * kCount) {
    const Values values = Values::Load(x + c);
    const Values grads = Values::Load(static_cast<const T*>(kernel.grad) + cell + c);
    const Values middles = centre ? Values::Load(centre + cell + c) : Values{};
    const Values rests =
        centre ? Values::Load(static_cast<const T*>(kernel.rest) + cell + c) : Values{};
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      sum += (values.at[k] - middles.at[k] - rests.at[k]) * grads.at[k];
  }
  for (int gap = 1; gap < lanes; gap *= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);
  if (rank > 0 || number > member) return;
  static_cast<T*>(
      kernel.out)[(kernel.places ? kernel.places[member] : member) * heads.divisor() + head] =
      kernel.Finish(sum, x, cell);
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const DotsKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const Layout& layout = kernel.layout;
  const BagFinder finder = layout.offsets ? FinderFor(layout, device) : BagFinder{};
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    const bool wide = kernel.width % kPerVector<T> == 0 && IsAligned(kernel.x, 16) &&
                      IsAligned(kernel.grad, 16) && IsAligned(kernel.centre, 16);
    const int64_t vectors = kernel.width / (wide ? kPerVector<T> : 1);
    const int lane_bits =
        Least(Greatest(BitsFor(vectors / kDotLoads), BitsFor(Least<int64_t>(vectors, 4))),
              BitsFor(kWarp));
    const int64_t heads = layout.inner / kernel.width;
    Queue(stream, wide ? FindDots<T, kPerVector<T>> : FindDots<T, 1>,
          CeilDiv(layout.rows * heads << lane_bits, kDotThreads), kDotThreads, kernel, finder,
          Divider(layout.longest), Divider(heads), lane_bits);
  });
}

}  // namespace sheaf::detail
