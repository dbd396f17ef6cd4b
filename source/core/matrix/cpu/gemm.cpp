// A small result of a great depth, such as a weight's gradient, has too few tiles to share out. So
// its depth is cut into layers, each of which one thread packs and multiplies within its own cache.
#include "sheaf/core/matrix/cpu/gemm.h"

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {

template <class T>
void Multiply(const Gemm<T>& gemm) {
  const auto multiply = [](const Gemm<T>& part) {
    PackedVectors() ? MultiplyPacked(part) : MultiplyByBlas(part);
  };
  const GemmSizes sizes = gemm.sizes;
  const int64_t cells = sizes.rows * sizes.columns;
  const int64_t step = ProductPolicy::LayerDepth(sizes.rows, sizes.columns, sizes.depth);
  if (step >= sizes.depth) return multiply(gemm);
  const int64_t layers = CeilDiv(sizes.depth, step);
  const Scratch<T> partials(Device::Cpu(), (layers - 1) * cells);
  ParallelFor(layers, kParallelWork, [&](int64_t layer) {
    Gemm<T> part = gemm;
    if (layer > 0)
      part = {sizes,         gemm.a, gemm.b,    &partials[(layer - 1) * cells],
              sizes.columns, false,  gemm.scale};
    part.sizes.depth = std::min(step, sizes.depth - layer * step);
    part.a.data = gemm.a.At(0, layer * step);
    part.b.data = gemm.b.At(layer * step, 0);
    part.epilogue = Formula::Add;
    multiply(part);
  });
  ParallelRanges(sizes.rows, layers * sizes.columns, [&](int64_t begin, int64_t end) {
    for (int64_t layer = 1; layer < layers; ++layer) {
      for (int64_t row = begin; row < end; ++row) {
        const T* const partial = &partials[(layer - 1) * cells + row * sizes.columns];
        for (int64_t c = 0; c < sizes.columns; ++c) gemm.out[row * gemm.pitch + c] += partial[c];
      }
    }
  });
  ApplyEpilogue(Device::Cpu(), gemm.epilogue, kTypeOf<T>, sizes.rows, sizes.columns, gemm.out,
                nullptr);
}

template void Multiply(const Gemm<float>&);
template void Multiply(const Gemm<double>&);

}  // namespace sheaf::detail
