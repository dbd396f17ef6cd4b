// The gradient of an input that was broadcast.
#pragma once

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/map/map.h"

namespace sheaf::detail {

/// Sums the floats `x` over the dimensions along which `shape` was broadcast to get its shape. With
/// `factors`, which broadcast to `x`, it sums their products with it.
XTensor SumTo(const XTensor& x, const Shape& shape, const XTensor& factors = {});

/// Sums a formula of `grad` and the terms in the same way. Only the total is rounded to 16 bits.
template <class... Terms>
XTensor MapAndSumTo(const Shape& shape, Formula formula, const XTensor& grad,
                    const Terms&... terms) {
  if (shape.size() == grad.size()) return SumTo(Map("Backward", formula, {grad, terms...}), shape);
  const XTensor parts =
      Map("Backward", formula,
          {Unpacked(grad), Restore(Unpacked(TensorOf(terms)), Term(terms).number)...});
  return Converted(SumTo(parts, shape), grad.dtype());
}

}  // namespace sheaf::detail
