// One product of matrices on the CPU. It is cut up by its shape alone, so the thread count does not
// change the bits.
#pragma once

#include <cstdint>

#include "sheaf/core/map/formula.h"

namespace sheaf::detail {

/// All of them fit in an int, and none is 0.
struct GemmSizes {
  int64_t rows, columns, depth;
};

template <class T>
struct Factor {
  const T* At(int64_t row, int64_t column) const {
    return data + (is_transposed ? column * pitch + row : row * pitch + column);
  }

  const T* data;
  int64_t pitch;  ///< Between its rows as they are stored.
  bool is_transposed = false;
};

/// out = epilogue(scale * a * b, bias)
template <class T>
struct Gemm {
  GemmSizes sizes;
  Factor<T> a, b;
  T* out;
  int64_t pitch;
  bool adds;  ///< What `out` holds takes the place of the bias.
  T scale = 1;
  const T* bias = nullptr;
  Formula epilogue = Formula::Add;  ///< Another needs a result without gaps between its rows.
};

/// Whether Sheaf's own kernel multiplies on this CPU, and if so the name of its vectors.
const char* PackedVectors();

/// With that kernel.
void MultiplyPacked(const Gemm<float>& gemm);
void MultiplyPacked(const Gemm<double>& gemm);

template <class T>
void MultiplyByBlas(const Gemm<T>& gemm);

/// With whichever of those two is in use.
template <class T>
void Multiply(const Gemm<T>& gemm);

}  // namespace sheaf::detail
