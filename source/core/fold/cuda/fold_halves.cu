#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

template void FoldHalves<Omits::Nothing>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
