#include "sheaf/core/fold/heads.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

XTensor HeadDots(const XTensor& x, const XTensor& grad, const Slicing& slicing, int64_t width,
                 const Shape& shape, const XTensor& places, const Centres& centres) {
  if (IsHalf(x.dtype())) {
    return Converted(HeadDots(Unpacked(x), Unpacked(grad), slicing, width, shape, places, centres),
                     x.dtype());
  }
  if (x.size() == 0 || shape.size() == 0) return ZerosLike(x, shape);
  XTensor out = Empty(shape, x.dtype(), x.device());
  Launch(x.device(),
         DotsKernel{x.dtype(), slicing.layout(), width, DataOf(x), DataOf(grad),
                    DataOrNull(centres.means), DataOrNull(centres.rests), DataOrNull(centres.lifts),
                    static_cast<const int64_t*>(DataOrNull(places)), DataOf(out)});
  return out;
}

}  // namespace sheaf::detail
