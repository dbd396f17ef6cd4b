#pragma once

#include "sheaf/core/fold/omit.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf::detail {

/// What says which elements were left out; a link of RecordKept saves it last.
struct SavedOmission {
  explicit SavedOmission(const Step& step)
      : mask(step.saved_tensors.end()[-2].tensor), numbers(step.saved_tensors.back().tensor) {}

  /// `x` with `fill` for those elements.
  XTensor Blanked(const XTensor& x, double fill = 0) const {
    return BlankInto(EmptyLike(x), x, mask, numbers, fill);
  }

  /// Whether one element of a tensor of `shape` can serve both those and others.
  bool IsMixedIn(const Shape& shape) const {
    return (numbers.defined() && numbers.shape() != shape) ||
           (mask.defined() && BroadcastShape(shape, mask.shape()) != shape);
  }

  Saved mask;
  Saved numbers;
};

/// Record, for a rule that makes a new tensor and need not mind the elements that `in` leaves out:
/// whatever it writes for those becomes 0. It must mind them only for an input that they are mixed
/// in, and the second form always must.
template <class Rule, class Other>
XTensor RecordKept(const char* name, const Sliced& in, const XTensor& result, TensorList inputs,
                   TensorList saved, Rule rule, Second<Other> second) {
  if (!in.omits()) return Record(name, result, inputs, saved, std::move(rule), std::move(second));
  TensorList::Held all(saved.begin(), saved.end());
  all.insert(all.end(), {in.mask, in.skips_nan ? in.x : Nothing()});
  return Record(
      name, result, inputs, TensorList(all),
      [rule = std::move(rule)](const Step& step) {
        const XTensor grad = CallRule(rule, step);
        const SavedOmission omission(step);
        return omission.IsMixedIn(step.shape)
                   ? grad
                   : BlankInto(grad, grad, omission.mask, omission.numbers);
      },
      std::move(second));
}

}  // namespace sheaf::detail
