#include "sheaf/core/index/take.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/kernels.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

XTensor Take(const char* name, const Sliced& in, const XTensor& indices, Number padding) {
  const XTensor values = Empty(indices.shape(), in.x.dtype(), in.x.device());
  LaunchLoop(values.device(),
             TakeKernel{in.slicing.sizes, values.dtype(), DataOf(in.x), DataOf(values),
                        indices.data<int64_t>(), indices.size(), padding});
  return Record(name, values, {in.x}, {indices}, [s = in.slicing](const Step& step, Saved places) {
    if (s.sizes.overlaps) return Spread(step.grad, s, places);
    XTensor grad = ZerosLike(step.grad, s.input);
    LaunchLoop(grad.device(), TakeKernel{.layout = s.sizes,
                                         .dtype = grad.dtype(),
                                         .elements = DataOf(grad),
                                         .taken = DataOf(step.grad),
                                         .indices = places.data<int64_t>(),
                                         .count = places.size(),
                                         .backward = true});
    return grad;
  });
}

}  // namespace sheaf::detail
