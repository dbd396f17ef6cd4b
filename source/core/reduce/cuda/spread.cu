#include "sheaf/core/kernel/cuda/cells.cuh"
#include "sheaf/core/reduce/kernels.h"

namespace sheaf::detail {
namespace cuda {

template <class Word>
struct Everywhere {
  template <int kCount>
  using Inputs = Vector<Word, kCount>;

  template <int kCount>
  __device__ Inputs<kCount> Read(const Cell& cell) const {
    return ReadOperand<Word, kCount>(values, cell);
  }

  template <int kCount>
  __device__ Vector<Word, kCount> Compute(const Inputs<kCount>& inputs, const Cell&) const {
    return inputs;
  }

  Operand values;
};

template <class Word, class Index>
struct AtIndices {
  template <int kCount>
  struct Inputs {
    Vector<Word, kCount> values;
    Vector<Index, kCount> indices;
  };

  template <int kCount>
  __device__ Inputs<kCount> Read(const Cell& cell) const {
    return {ReadOperand<Word, kCount>(values, cell), ReadOperand<Index, kCount>(indices, cell)};
  }

  template <int kCount>
  __device__ Vector<Word, kCount> Compute(Inputs<kCount> inputs, const Cell& cell) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const Index here = values.per_column ? cell.row - cell.bag * length : cell.column + k;
      if (inputs.indices.at[k] != here) inputs.values.at[k] = 0;
    }
    return inputs.values;
  }

  Operand values, indices;
  int64_t length;  ///< Of a dense bag, from whose start indices count; otherwise 0.
};

}  // namespace cuda

void RunOnCuda(Device device, const SpreadKernel& kernel) {
  const cuda::Stream stream(device);
  Layout layout = kernel.layout;
  Operand values{.data = kernel.values, .bag_stride = layout.inner, .per_column = true};
  if (layout.inner == 1 && layout.offsets == nullptr) {
    // Equal bags of single numbers are better seen as rows, which vectors run along.
    layout = Layout::Dense(1, layout.bags, layout.longest);
    values = {.data = kernel.values, .row_stride = 1};
  }
  Operand indices = values;
  indices.data = kernel.indices.data;
  const int64_t length = layout.offsets ? 0 : layout.longest;
  VisitWidth(SizeOf(kernel.dtype), [&]<class Word>(Word) {
    const auto run = [&](const auto& body) {
      cuda::ForEachCell(stream, layout, layout.inner, cuda::IsVectorAligned<Word>(values),
                        static_cast<Word*>(kernel.out), body);
    };
    if (indices.data == nullptr) return run(cuda::Everywhere<Word>{values});
    kernel.indices.wide ? run(cuda::AtIndices<Word, int64_t>{values, indices, length})
                        : run(cuda::AtIndices<Word, int32_t>{values, indices, length});
  });
}

}  // namespace sheaf::detail
