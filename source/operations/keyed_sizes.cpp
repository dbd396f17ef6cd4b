#include "sheaf/operations/keyed_sizes.h"

#include <algorithm>

#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf::operations {

using namespace detail;

KeyedSizes::KeyedSizes(const XTensor& x, const XTensor& keys, int dim, int64_t places)
    : outer(SizeBetween(x.shape(), 0, dim)),
      length(x.dim(dim)),
      size(places),
      shares_keys(keys.shape() == Shape{length}) {
  CheckSameDevice("scatter", x, keys);
  CheckInteger("KeySplit", "keys", keys);
  if (size < 0) Fail("KeySplit", "the limit ", size, " is negative");
  const Shape& own = keys.shape();
  const bool leads = own.order() > dim && own.order() <= x.order() &&
                     std::equal(own.begin(), own.end(), x.shape().begin());
  if (x.device().is_cuda() || (!shares_keys && !leads))
    Fail("scatter", "keys of shape ", own, " do not lead those of ", x.shape(), " on the CPU");
  const int last = shares_keys ? dim + 1 : own.order();
  keyed = SizeBetween(x.shape(), dim + 1, last);
  width = SizeBetween(x.shape(), last, x.order());
}

}  // namespace sheaf::operations
