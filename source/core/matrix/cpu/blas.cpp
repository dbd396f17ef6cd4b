// OpenBLAS's own threads give other bits at another thread count. So the product is cut into tiles,
// and each tile is one single-threaded call inside Sheaf's own loop.
#include <cblas.h>
#include <omp.h>

#include <algorithm>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/matrix/cpu/gemm.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/matrix/policy.h"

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

/// But for the epilogue.
template <class T>
void CallBlas(const Gemm<T>& tile) {
  const auto gemm = [] {
    if constexpr (sizeof(T) == sizeof(float)) {
      return cblas_sgemm;
    } else {
      return cblas_dgemm;
    }
  }();
  const auto [rows, columns, depth] = tile.sizes;
  for (int64_t r = 0; tile.bias && r < rows; ++r)
    std::copy_n(tile.bias, columns, tile.out + r * tile.pitch);
  const SerialBlas serial;
  gemm(CblasRowMajor, tile.a.is_transposed ? CblasTrans : CblasNoTrans,
       tile.b.is_transposed ? CblasTrans : CblasNoTrans, static_cast<int>(rows),
       static_cast<int>(columns), static_cast<int>(depth), tile.scale, tile.a.data,
       static_cast<int>(tile.a.pitch), tile.b.data, static_cast<int>(tile.b.pitch),
       tile.adds || tile.bias ? 1 : 0, tile.out, static_cast<int>(tile.pitch));
}

/// One of the result's sides, in equal parts.
struct Side {
  int64_t step() const {
    return CeilDiv(CeilDiv(length, parts), BlasPolicy::kSideStep) * BlasPolicy::kSideStep;
  }
  int64_t count() const { return CeilDiv(length, step()); }
  int SizeOf(int64_t part) const {
    return static_cast<int>(std::min(step(), length - part * step()));
  }

  int64_t length;
  int64_t parts = 1;
};

}  // namespace

template <class T>
void MultiplyByBlas(const Gemm<T>& gemm) {
  Side rows{gemm.sizes.rows};
  Side columns{gemm.sizes.columns};
  const double work =
      static_cast<double>(rows.length * columns.length) * static_cast<double>(gemm.sizes.depth);
  for (int64_t tiles = 2; tiles <= BlasPolicy::kMostTiles &&
                          work >= static_cast<double>(tiles * BlasPolicy::kTileWork);
       tiles *= 2) {
    Side& longest = rows.step() >= columns.step() ? rows : columns;
    if (longest.step() < 2 * BlasPolicy::kShortestSide) break;
    longest.parts *= 2;
  }
  ParallelFor(rows.count() * columns.count(), kParallelWork, [&](int64_t task) {
    const int64_t down = task / columns.count();
    const int64_t across = task % columns.count();
    Gemm<T> tile = gemm;
    tile.sizes = {rows.SizeOf(down), columns.SizeOf(across), gemm.sizes.depth};
    tile.a.data = gemm.a.At(down * rows.step(), 0);
    tile.b.data = gemm.b.At(0, across * columns.step());
    tile.out += down * rows.step() * tile.pitch + across * columns.step();
    if (tile.bias) tile.bias += across * columns.step();
    CallBlas(tile);
  });
  ApplyEpilogue(Device::Cpu(), gemm.epilogue, kTypeOf<T>, rows.length, columns.length, gemm.out,
                nullptr);
}

template void MultiplyByBlas(const Gemm<float>&);
template void MultiplyByBlas(const Gemm<double>&);

}  // namespace sheaf::detail
