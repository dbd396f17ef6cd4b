#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

template void FoldHalves<Omits::NaN>(const Stream&, const FoldKernel&);
template void FoldHalves<Omits::Masked>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
