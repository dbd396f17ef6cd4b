// Applying a Formula to tensors. Nothing here records a link.
#pragma once

#include <initializer_list>

#include "sheaf/core/map/formula.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// An operand of Map: a tensor, which must outlive the call, or a number.
struct Term {
  Term(const XTensor& x) : tensor(&x) {}
  Term(Scalar value) : number(value) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Term(T value) : number(value) {}

  const XTensor* tensor = nullptr;
  Scalar number = 0;
};

/// The term's tensor, or for a number an undefined one.
const XTensor& TensorOf(const Term& term);

/// Gives back a term that a link saved as a tensor or captured as a number.
inline Term Restore(const XTensor& saved, Scalar number) {
  return saved.defined() ? Term(saved) : Term(number);
}

/// The formula of the terms, broadcast as in NumPy. At least one is a tensor.
XTensor Map(const char* name, Formula formula, std::initializer_list<Term> terms);

/// The same, written over `out`, to whose shape the terms must broadcast.
void MapInto(const char* name, const XTensor& out, Formula formula,
             std::initializer_list<Term> terms);

/// Fills `out`, which `layout` describes, from operands that are already laid out.
void MapOperands(const XTensor& out, const Layout& layout, int64_t width, Formula formula,
                 std::initializer_list<Operand> operands);

}  // namespace sheaf::detail
