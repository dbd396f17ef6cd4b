#include "sheaf/core/index/take.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/kernels.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

XTensor ElementsAt(const XTensor& x, const Slicing& slicing, const XTensor& indices,
                   Number padding) {
  XTensor values = Empty(indices.shape(), x.dtype(), x.device());
  LaunchLoop(values.device(), TakeKernel{slicing.sizes, values.dtype(), DataOf(x), DataOf(values),
                                         indices.data<int64_t>(), indices.size(), padding});
  return values;
}

XTensor Take(const char* name, const Sliced& in, const XTensor& indices, Number padding) {
  const auto take = [&] { return ElementsAt(in.x, in.slicing, indices, padding); };
  return Record(
      name, MakeValues(indices.shape(), in.x.dtype(), {}, take), {in.x}, {indices},
      [s = in.slicing](const Step& step, Saved places) {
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
      },
      Adjoint([s = in.slicing](const Step& step, Saved places) {
        return ElementsAt(step.grad, s, places);
      }));
}

}  // namespace sheaf::detail
