#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

template void FoldWords<Omits::NaN>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
