#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

template void FoldHalves<false>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
