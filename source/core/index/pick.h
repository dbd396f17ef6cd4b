// Gather and TakeAlong of narrow rows, where no gradient needs a list of their places.
#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Fills `[outer, count, inner]` from `[outer, length, inner]`, with an index for each element or
/// one for each place of the middle dimension. On a GPU they must have been checked.
struct PickKernel {
  template <class Word>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t row = i / inner, slice = row / count;
      const int64_t index = indices[are_shared ? row - slice * count.divisor() : i];
      out[i] = in[(slice * length + index - row) * inner.divisor() + i];
    }

    const Word* in;
    const int64_t* indices;
    bool are_shared;
    int64_t length;
    Divider count, inner;
    Word* out;
  };

  void operator()(const auto& loop) const {
    VisitWidth(element_bytes, [&]<class Word>(Word) {
      loop(outer * count * inner,
           Body<Word>{static_cast<const Word*>(in), static_cast<const int64_t*>(indices.data),
                      are_shared, length, Divider(count), Divider(inner), static_cast<Word*>(out)});
    });
  }

  int64_t element_bytes, outer, length, count, inner;
  const void* in;
  Indices indices;
  bool are_shared;
  void* out;
};

/// It checks the indices as it goes, and is false if one is out of range.
bool PickOnCpu(const PickKernel& kernel);

/// The elements at `indices` along `dim`, in the shape `taken`. The indices have that shape too,
/// unless all the slices share them.
XTensor Pick(const char* operation, const XTensor& x, int dim, const XTensor& indices,
             bool are_shared, const Shape& taken);

}  // namespace sheaf::detail
