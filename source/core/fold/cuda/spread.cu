#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/map/cuda/edges.cuh"

namespace sheaf::detail {
namespace cuda {

template <class Word>
struct ToEveryElement {
  static constexpr int kVectors = 4;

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
  static constexpr int kVectors = 4;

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
  __device__ Vector<Word, kCount> Compute(Inputs<kCount> inputs, const Cell& cell,
                                          bool repeats = false) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const Index here = values.per_column ? cell.row - cell.bag * length : cell.column + k;
      if (inputs.indices.at[k] != here || repeats) inputs.values.at[k] = 0;
    }
    return inputs.values;
  }

  Operand values, indices;
  int64_t length;  ///< Of a dense bag, from whose start indices count; otherwise 0.
};

constexpr int kScalarThreads = 256;
constexpr int kScalarVectors = 4;

/// For consecutive, ragged bags of single numbers, where a vector runs through several bags.
template <class Word, class Index>
__global__ void __launch_bounds__(kScalarThreads)
    SpreadScalars(BagFinder finder, int64_t rows, const Word* __restrict__ values,
                  const Index* __restrict__ indices, Word* __restrict__ out) {
  constexpr int kCount = Least(kPerVector<Word>, 4);
  const auto row_of = [&](int i) {
    return ((int64_t{blockIdx.x} * kScalarVectors + i) * kScalarThreads + threadIdx.x) * kCount;
  };
  BagFinder::Mark marks[kScalarVectors];
  Vector<Word, kCount> vectors[kScalarVectors];
#pragma unroll
  for (int i = 0; i < kScalarVectors; ++i) marks[i] = finder.marks[Least(row_of(i), rows - 1) >> 5];
  const auto value_at = [&](int64_t row, int32_t bag) -> Word {
    const Word value = values[bag];
    return !indices || indices[bag] == Index(row) ? value : 0;
  };
  uint32_t has_gaps = 0;
#pragma unroll
  for (const BagFinder::Mark& mark : marks) has_gaps |= mark.starts & 1;
  if (has_gaps) {
#pragma unroll 1
    for (int i = 0; i < kScalarVectors * kCount; ++i) {
      const int64_t row = row_of(i / kCount) + i % kCount;
      if (row < rows) out[row] = value_at(row, finder.BagOf(row));
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < kScalarVectors * kCount; ++i) {
    // Past the end this is some bag of the last mark.
    const int64_t row = row_of(i / kCount) + i % kCount;
    vectors[i / kCount].at[i % kCount] = value_at(row, marks[i / kCount].CountedBagOf(row));
  }
#pragma unroll
  for (int i = 0; i < kScalarVectors; ++i) {
    if (row_of(i) + kCount <= rows) {
      vectors[i].Store(out + row_of(i));
      continue;
    }
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (row_of(i) + k < rows) out[row_of(i) + k] = vectors[i].at[k];
    }
  }
}

template <class Word, class Index>
void SpreadAs(const Stream& stream, const SpreadKernel& kernel) {
  Layout layout = kernel.layout;
  Word* const out = static_cast<Word*>(kernel.out);
  if (layout.inner == 1 && layout.offsets && !layout.members) {
    const int per_block = kScalarThreads * kScalarVectors * Least(kPerVector<Word>, 4);
    return Queue(stream, SpreadScalars<Word, Index>, CeilDiv(layout.rows, per_block),
                 kScalarThreads, FinderFor(layout, stream.device()), layout.rows,
                 static_cast<const Word*>(kernel.values),
                 static_cast<const Index*>(kernel.indices.data), out);
  }
  Operand values{.data = kernel.values, .bag_stride = layout.inner, .per_column = true};
  if (layout.inner == 1 && !layout.is_ragged()) {
    // Equal bags of single numbers are better seen as rows, which vectors run along.
    layout = Layout::Dense(1, layout.bags, layout.longest);
    values = {.data = kernel.values, .row_stride = 1};
  }
  Operand indices = values;
  indices.data = kernel.indices.data;
  const auto run = [&](const auto& body) {
    ForEachCell(stream, layout, layout.inner, IsVectorAligned<Word>(values), out, body);
  };
  indices.data
      ? run(AtIndices<Word, Index>{values, indices, layout.is_ragged() ? 0 : layout.longest})
      : run(ToEveryElement<Word>{values});
}

template <class T, class Index>
void SumAtIndices(const Stream& stream, const SpreadKernel& kernel) {
  const Layout& layout = kernel.layout;
  const Operand values{.data = kernel.values, .bag_stride = layout.inner, .per_column = true};
  Operand indices = values;
  indices.data = kernel.indices.data;
  SumCells(stream, layout, layout.inner, IsVectorAligned<T>(values) && IsAligned(indices.data, 16),
           static_cast<T*>(kernel.out), AtIndices<T, Index>{values, indices, 0});
}

}  // namespace cuda

void RunOnCuda(Device device, const SpreadKernel& kernel) {
  const cuda::Stream stream(device);
  if (kernel.layout.overlaps) {
    return VisitFloat(kernel.dtype, [&]<class T>(T) {
      kernel.indices.wide ? cuda::SumAtIndices<T, int64_t>(stream, kernel)
                          : cuda::SumAtIndices<T, int32_t>(stream, kernel);
    });
  }
  VisitWidth(SizeOf(kernel.dtype), [&]<class Word>(Word) {
    if constexpr (sizeof(Word) <= sizeof(int64_t)) {
      kernel.indices.wide ? cuda::SpreadAs<Word, int64_t>(stream, kernel)
                          : cuda::SpreadAs<Word, int32_t>(stream, kernel);
    }
  });
}

template void LoopOnCuda(Device, const BlankKernel&);

}  // namespace sheaf::detail
