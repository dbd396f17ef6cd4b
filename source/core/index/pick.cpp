#include "sheaf/core/index/pick.h"

#include <tuple>

#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/shapes.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

XTensor Pick(const char* operation, const XTensor& x, int dim, const XTensor& indices,
             bool are_shared, const Shape& taken) {
  const auto check = [&] { return CheckedIndices(operation, "index", indices, x.dim(dim)); };
  const bool checks_first = (x.device().is_cuda() && are_shared) || x.size() == 0;
  const XTensor places = checks_first ? check() : indices;
  XTensor y = Empty(taken, x.dtype(), x.device());
  if (y.size() == 0) return y;
  const int64_t outer = SizeBetween(x.shape(), 0, dim);
  const int64_t inner = SizeBetween(x.shape(), dim + 1, x.order());
  const PickKernel kernel{SizeOf(x.dtype()),        outer,      x.dim(dim),
                          y.size() / outer / inner, inner,      DataOf(x),
                          IndicesIn(places),        are_shared, DataOf(y)};
  if (checks_first) {
    LaunchLoop(x.device(), kernel);
  } else if (x.device().is_cuda()) {
    RunCheck(operation, "index", x.device(), [&](const FaultSink& sink) {
      VisitWidth(kernel.element_bytes, [&]<class Word>(Word) {
        if constexpr (kCudaBuilt && sizeof(Word) <= 8) {
          TallyOnCuda(
              x.device(), y.size(),
              PickCheck<Word>{{nullptr, nullptr, kernel.length, sink, 0}, kernel.BodyFor<Word>()});
        }
      });
    });
  } else if (!PickOnCpu(kernel)) {
    std::ignore = check();
  }
  return y;
}

}  // namespace sheaf::detail
