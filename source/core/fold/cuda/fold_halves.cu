#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

void FoldHalves(const Stream& stream, const FoldKernel& kernel) {
  VisitAmong<Float16, BFloat16>(kernel.dtype, [&]<class Stored>(Stored) {
    switch (kernel.fold) {
      case Fold::Sum:
        return FoldAs<Job<Fold::Sum, Stored>>(stream, kernel);
      case Fold::Dot:
        return FoldAs<Job<Fold::Dot, Stored>>(stream, kernel);
      case Fold::Extreme:
        return FoldAs<Job<Fold::Extreme, Stored>>(stream, kernel);
      case Fold::ArgExtreme:
        return FoldAs<Job<Fold::ArgExtreme, Stored>>(stream, kernel);
      default:
        Fail("Sheaf", "this operation has no kernel for ", kernel.dtype);
    }
  });
}

}  // namespace sheaf::detail::cuda
