#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail {

void RunOnCuda(Device device, const FoldKernel& kernel) {
  using namespace cuda;
  const auto fold = [&]<Omits kWhat>(std::integral_constant<Omits, kWhat>) {
    (IsHalf(kernel.dtype) ? FoldHalves<kWhat> : FoldWords<kWhat>)(Stream(device), kernel);
  };
  if (kernel.omission.mask.data) return fold(std::integral_constant<Omits, Omits::Masked>());
  if (kernel.omission.skips_nan) return fold(std::integral_constant<Omits, Omits::NaN>());
  fold(std::integral_constant<Omits, Omits::Nothing>());
}

}  // namespace sheaf::detail
