#include "sheaf/core/kernel/cuda/cells.cuh"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/math/kernels.h"

namespace sheaf::detail {
namespace cuda {

#include "sheaf/core/math/formulas.inc"

template <class Tag, class T, size_t... kOperand>
struct MapBody {
  static constexpr int kOperands = sizeof...(kOperand);
  static constexpr int kVectors = 2;

  template <int kCount>
  struct Inputs {
    Vector<T, kCount> of[kOperands];
  };

  template <int kCount>
  __device__ Inputs<kCount> Read(const Cell& cell) const {
    Inputs<kCount> inputs;
#pragma unroll
    for (int i = 0; i < kOperands; ++i) {
      for (T& value : inputs.of[i].at) value = numbers[i];
      if (operands[i].data) inputs.of[i] = ReadOperand<T, kCount>(operands[i], cell);
    }
    return inputs;
  }

  template <int kCount>
  __device__ Vector<T, kCount> Compute(const Inputs<kCount>& inputs, const Cell&) const {
    Vector<T, kCount> result;
#pragma unroll
    for (int k = 0; k < kCount; ++k) result.at[k] = Apply(Tag(), inputs.of[kOperand].at[k]...);
    return result;
  }

  Operand operands[kOperands];
  T numbers[kOperands];
};

template <class Tag, class T, size_t... kOperand>
void MapAs(const Stream& stream, const MapKernel& kernel, std::index_sequence<kOperand...>) {
  if constexpr (sizeof...(kOperand) == 0) {
    Fail("Sheaf", "this operation has no kernel for ", kernel.dtype);
  } else {
    const Operand* operands = kernel.operands;
    ForEachCell(stream, kernel.layout, kernel.width,
                (IsVectorAligned<T>(operands[kOperand]) && ...), static_cast<T*>(kernel.out),
                MapBody<Tag, T, kOperand...>{{operands[kOperand]...},
                                             {operands[kOperand].number.template As<T>()...}});
  }
}

template <class T>
void MapAs(const Stream& stream, const MapKernel& kernel) {
  VisitFormula(kernel.formula, [&]<class Tag>(Tag) {
    MapAs<Tag, T>(stream, kernel, std::make_index_sequence<kArity<Tag, T>>());
  });
}

}  // namespace cuda

void RunOnCuda(Device device, const MapKernel& kernel) {
  const cuda::Stream stream(device);
  VisitNumeric(kernel.dtype, [&]<class T>(T) { cuda::MapAs<T>(stream, kernel); });
}

}  // namespace sheaf::detail
