// OpenBLAS's own threads give other bits at another thread count. So the product is cut into tiles
// by its shape alone, and each tile is one single-threaded call inside Sheaf's own loop.
#include <algorithm>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/matrix/cpu/blas.h"
#include "sheaf/core/matrix/cpu/tiny.h"
#include "sheaf/core/matrix/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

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
    Gemm<T>({m, n, depth.SizeOf(layer)}, {a, lda, kernel.transpose_a}, {b, ldb, kernel.transpose_b},
            c, kernel.columns, biased || (kernel.accumulates && layer == 0));
  });
  if (depth.count() == 1) return;
  ParallelRanges(cells, depth.count(), [&](int64_t begin, int64_t end) {
    for (int64_t layer = 1; layer < depth.count(); ++layer) {
      const T* partial = &partials[(layer - 1) * cells];
      for (int64_t i = begin; i < end; ++i) out[i] += partial[i];
    }
  });
}

}  // namespace

void RunOnCpu(const ProductKernel& kernel) {
  // Threads take whole matrices where these are too small to be cut.
  const int64_t cells = kernel.rows * kernel.columns;
  const bool small = cells <= 2 * ProductPolicy::kTileWork / kernel.depth;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    if (kernel.is_tiny()) return MultiplyTiny(kernel);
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
