// OpenBLAS's own threads give other bits at another thread count. So the product is cut into tiles
// by its shape alone, and each tile is one single-threaded call inside Sheaf's own loop.
#include <cblas.h>
#include <omp.h>
#include <tuple>

#include <algorithm>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/matrix/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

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

/// One of the product's three lengths, in equal parts.
struct Side {
  int64_t step() const {
    return CeilDiv(CeilDiv(length, parts), ProductPolicy::kSideStep) * ProductPolicy::kSideStep;
  }
  int64_t count() const { return CeilDiv(length, step()); }
  int SizeOf(int64_t part) const {
    return static_cast<int>(std::min(step(), length - part * step()));
  }

  int64_t length;
  int64_t parts = 1;
};

template <class T>
void Multiply(const ProductKernel& kernel) {
  Side rows{kernel.rows};
  Side columns{kernel.columns};
  Side depth{kernel.depth};
  const int64_t cells = kernel.rows * kernel.columns;
  const double work = static_cast<double>(cells) * static_cast<double>(kernel.depth);
  for (int64_t tiles = 2; tiles <= ProductPolicy::kMostTiles &&
                          work >= static_cast<double>(tiles * ProductPolicy::kTileWork);
       tiles *= 2) {
    Side* longest = rows.step() >= columns.step() ? &rows : &columns;
    if (depth.step() >= ProductPolicy::kDepthHandicap * longest->step()) longest = &depth;
    if (longest->step() < 2 * ProductPolicy::kShortestSide) break;
    longest->parts *= 2;
  }

  T* const out = static_cast<T*>(kernel.out);
  const Scratch<T> partials(Device::Cpu(), (depth.count() - 1) * cells);
  const int64_t tiles = rows.count() * columns.count();
  ParallelFor(tiles * depth.count(), kParallelWork, [&](int64_t task) {
    const int64_t layer = task / tiles;
    const int m = rows.SizeOf(task % tiles / columns.count());
    const int n = columns.SizeOf(task % columns.count());
    const int64_t row = task % tiles / columns.count() * rows.step();
    const int64_t column = task % columns.count() * columns.step();
    const int64_t skipped = layer * depth.step();
    const int64_t lda = kernel.a_stride();
    const int64_t ldb = kernel.b_stride();
    const T* a = static_cast<const T*>(kernel.a) +
                 (kernel.transpose_a ? skipped * lda + row : row * lda + skipped);
    const T* b = static_cast<const T*>(kernel.b) +
                 (kernel.transpose_b ? column * ldb + skipped : skipped * ldb + column);
    T* c = (layer == 0 ? out : &partials[(layer - 1) * cells]) + row * kernel.columns + column;
    const bool biased = kernel.bias != nullptr && layer == 0;
    for (int r = 0; biased && r < m; ++r) {
      std::copy_n(static_cast<const T*>(kernel.bias) + column, n, c + r * kernel.columns);
    }
    const auto gemm = [] {
      if constexpr (sizeof(T) == sizeof(float)) {
        return cblas_sgemm;
      } else {
        return cblas_dgemm;
      }
    }();
    const SerialBlas serial;
    gemm(CblasRowMajor, kernel.transpose_a ? CblasTrans : CblasNoTrans,
         kernel.transpose_b ? CblasTrans : CblasNoTrans, m, n, depth.SizeOf(layer), 1, a,
         static_cast<int>(lda), b, static_cast<int>(ldb),
         biased || (kernel.accumulates && layer == 0) ? 1 : 0, c, static_cast<int>(kernel.columns));
  });
  if (depth.count() == 1) return;
  ParallelRanges(cells, depth.count(), [&](int64_t begin, int64_t end) {
    for (int64_t layer = 1; layer < depth.count(); ++layer) {
      const T* partial = &partials[(layer - 1) * cells];
      for (int64_t i = begin; i < end; ++i) out[i] += partial[i];
    }
  });
}

template <class T>
T DotOf(const T* a, int64_t a_step, const T* b, int64_t b_step, int64_t depth) {
  T sum = 0;
  int64_t k = 0;
  if (a_step == 1 && b_step == 1 && depth >= 8) {
    T sums[4] = {};
    for (; k + 4 <= depth; k += 4) {
      for (int i = 0; i < 4; ++i) sums[i] += a[k + i] * b[k + i];
    }
    sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }
  for (; k < depth; ++k) sum += a[k * a_step] * b[k * b_step];
  return sum;
}

/// Matrices [first, end) of a batch, by plain loops whose innermost runs along memory.
template <class T>
void MultiplyTiny(const ProductKernel kernel, int64_t first, int64_t end) {
  const auto [rows, columns, depth] = std::tuple(kernel.rows, kernel.columns, kernel.depth);
  const int64_t a_step = kernel.transpose_a ? rows : 1;
  const bool by_dots = kernel.transpose_b || columns < 4;
  const int64_t b_step = kernel.transpose_b ? 1 : columns;
  const auto* const bias = static_cast<const T*>(kernel.bias);
  for (int64_t i = first; i < end; ++i) {
    const T* const __restrict b = static_cast<const T*>(kernel.b) + i * depth * columns;
    for (int64_t r = 0; r < rows; ++r) {
      const T* const __restrict a =
          static_cast<const T*>(kernel.a) + i * rows * depth + (kernel.transpose_a ? r : r * depth);
      T* const __restrict out = static_cast<T*>(kernel.out) + (i * rows + r) * columns;
      const auto addend = [&](int64_t c) {
        return kernel.accumulates ? out[c] : bias ? bias[c] : 0;
      };
      for (int64_t c = 0; by_dots && c < columns; ++c)
        out[c] =
            addend(c) + DotOf(a, a_step, b + (kernel.transpose_b ? c * depth : c), b_step, depth);
      if (by_dots) continue;
      for (int64_t c = 0; c < columns; ++c) out[c] = addend(c) + a[0] * b[c];
      for (int64_t k = 1; k < depth; ++k) {
        for (int64_t c = 0; c < columns; ++c) out[c] += a[k * a_step] * b[k * columns + c];
      }
    }
  }
}

}  // namespace

void RunOnCpu(const ProductKernel& kernel) {
  // Threads take whole matrices where these are too small to be cut.
  const int64_t cells = kernel.rows * kernel.columns;
  const bool small = cells <= 2 * ProductPolicy::kTileWork / kernel.depth;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    if (kernel.is_tiny()) {
      return ParallelRanges(kernel.batch, cells * kernel.depth, [&](int64_t first, int64_t end) {
        MultiplyTiny<T>(kernel, first, end);
      });
    }
    ParallelFor(kernel.batch,
                small ? kernel.batch * cells * kernel.depth / ProductPolicy::kWorkPerStep : 0,
                [&](int64_t i) {
                  ProductKernel one = kernel;
                  one.a = static_cast<const T*>(kernel.a) + i * kernel.rows * kernel.depth;
                  one.b = static_cast<const T*>(kernel.b) + i * kernel.depth * kernel.columns;
                  one.out = static_cast<T*>(kernel.out) + i * cells;
                  Multiply<T>(one);
                });
  });
  kernel.Finish(Device::Cpu(), nullptr);
}

}  // namespace sheaf::detail
