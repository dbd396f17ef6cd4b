#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

template void FoldHalves<true>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
