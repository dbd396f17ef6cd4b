// Folds of a GPU's small ragged input in one launch, without a plan. This is Route::Whole.
#pragma once

#include "sheaf/core/fold/kernels.h"

namespace sheaf::detail {

/// Only the commonest folds have such a kernel, since each takes long to build.
constexpr bool HasWholeKernel(Fold fold, DataType dtype) {
  using enum Fold;
  return dtype != DataType::Bool &&
         (fold == Sum || fold == Dot || fold == Mean || fold == Extreme || fold == ArgExtreme);
}

/// For a kernel that leaves nothing out.
void FoldWholeOnCuda(Device device, const FoldKernel& kernel);

/// The gradient of a mean by keys, in one launch too.
struct SpreadMeansKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t row = i / inner, bag = keys[row];
      out[i] = values[i + (bag - row) * inner.divisor()] /
               static_cast<T>(offsets[bag + 1] - offsets[bag]);
    }

    Keys keys;
    const int64_t* offsets;
    Divider inner;
    const T* values;
    T* out;
  };

  void operator()(const auto& loop) const {
    VisitFloat(dtype, [&]<class T>(T) {
      loop(layout.rows * layout.inner,
           Body<T>{keys, layout.offsets, Divider(layout.inner), static_cast<const T*>(values),
                   static_cast<T*>(out)});
    });
  }

  DataType dtype;
  Layout layout;
  Keys keys;
  const void* values;
  void* out;
};

}  // namespace sheaf::detail
