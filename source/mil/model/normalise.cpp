#include "sheaf/mil/model/normalise.h"

#include "sheaf/core/kernel/launch.h"
#include "sheaf/mil/model/normalise_kernel.h"
#include "sheaf/sheaf.h"
#include "sheaf/tensor/record.h"

namespace sheaf::mil {
namespace {

/// If `earlier` is defined, the gradient is added to it in place.
XTensor Normalise(const XTensor& rows, const XTensor& grad = {}, XTensor earlier = {}) {
  const bool accumulates = earlier.defined();
  XTensor out = accumulates ? std::move(earlier)
                            : detail::Empty(rows.shape(), DataType::Float32, rows.device());
  if (out.size() == 0) return out;
  detail::Launch(
      out.device(),
      detail::NormaliseKernel{static_cast<const float*>(detail::DataOf(rows)),
                              static_cast<const float*>(detail::DataOrNull(grad)), rows.dim(0),
                              rows.dim(1), accumulates, static_cast<float*>(detail::DataOf(out))});
  return out;
}

}  // namespace

XTensor Normalised(const XTensor& rows) {
  using detail::Saved;
  return detail::Record(
      "Normalised", Normalise(rows), {rows}, {rows},
      [](const detail::Step& step, Saved x) { return Normalise(x, step.grad, step.TakeEarlier()); },
      detail::Decomposition({rows}, [](Saved x) {
        const XTensor lengths = ReduceNorm(x, 1, {.keep_dim = true});
        return x * (std::sqrt(x.dim(1)) / (lengths + detail::NormaliseKernel::kSlack));
      }));
}

}  // namespace sheaf::mil
