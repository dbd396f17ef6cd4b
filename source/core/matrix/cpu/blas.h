// One call of BLAS, on the calling thread.
#pragma once

#include <cblas.h>
#include <omp.h>

#include <cstdint>

namespace sheaf::detail {

/// Keeps OpenBLAS on the calling thread.
class SerialBlas {
 public:
  SerialBlas() {
    // The pthread build has one setting for the process; the OpenMP build asks OpenMP at each call.
    [[maybe_unused]] static const bool once = [] {
      if (openblas_get_parallel() == OPENBLAS_THREAD) openblas_set_num_threads(1);
      return true;
    }();
    omp_set_num_threads(1);
  }
  ~SerialBlas() { omp_set_num_threads(before_); }
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;

 private:
  int before_ = omp_get_max_threads();
};

struct GemmSizes {
  int64_t rows, columns, depth;
};

template <class T>
struct Factor {
  const T* data;
  int64_t pitch;  ///< Between its rows as they are stored.
  bool is_transposed = false;
};

/// Writes `scale * a * b` to `out`, or adds it. All the sizes fit in an int.
template <class T>
void Gemm(GemmSizes sizes, Factor<T> a, Factor<T> b, T* out, int64_t pitch, bool adds,
          T scale = 1) {
  const auto gemm = [] {
    if constexpr (sizeof(T) == sizeof(float)) {
      return cblas_sgemm;
    } else {
      return cblas_dgemm;
    }
  }();
  const SerialBlas serial;
  gemm(CblasRowMajor, a.is_transposed ? CblasTrans : CblasNoTrans,
       b.is_transposed ? CblasTrans : CblasNoTrans, static_cast<int>(sizes.rows),
       static_cast<int>(sizes.columns), static_cast<int>(sizes.depth), scale, a.data,
       static_cast<int>(a.pitch), b.data, static_cast<int>(b.pitch), adds ? 1 : 0, out,
       static_cast<int>(pitch));
}

}  // namespace sheaf::detail
