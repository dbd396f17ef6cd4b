#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail::cuda {

template void FoldWords<Omits::Masked>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
