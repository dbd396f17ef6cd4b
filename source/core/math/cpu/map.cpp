#include <array>

#include "sheaf/core/kernel/cpu/blocks.h"
#include "sheaf/core/math/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/math/cpu/map.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/math/formulas.inc"

/// One Block as the vector loop sees it.
template <class T>
struct Rectangle {
  struct Source {
    const T* data;
    int64_t row_stride;
    bool per_column;
  };

  T* out;
  int64_t out_stride, rows, columns;
  Source sources[kMostOperands];
};

template <class T>
using Filler = void (*)(const Rectangle<T>&);

template <class Tag, class T, size_t... kOperand>
void Fill(const Rectangle<T>& rectangle) {
  using V = Pack<T>;
  const typename Rectangle<T>::Source sources[] = {rectangle.sources[kOperand]...};
  const int64_t columns = rectangle.columns;
  for (int64_t row = 0; row < rectangle.rows; ++row) {
    const T* const from[] = {sources[kOperand].data + row * sources[kOperand].row_stride...};
    T* const to = rectangle.out + row * rectangle.out_stride;
    for (int64_t column = 0; column < columns; column += V::kLanes) {
      const int64_t count = columns - column;
      Apply(Tag(), (sources[kOperand].per_column ? V::Load(from[kOperand] + column, count)
                                                 : V(*from[kOperand]))...)
          .Store(to + column, count);
    }
  }
}

template <class Tag, class T, size_t... kOperand>
constexpr Filler<T> FillerOf(std::index_sequence<kOperand...> /*operands*/) {
  if constexpr (sizeof...(kOperand) == 0) {
    return nullptr;
  } else {
    return Fill<Tag, T, kOperand...>;
  }
}

template <class T>
void MapAs(const MapKernel& kernel) {
  Filler<T> fill = nullptr;
  VisitFormula(kernel.formula, [&]<class Tag>(Tag) {
    fill = FillerOf<Tag, T>(std::make_index_sequence<kArity<Tag, Pack<T>>>());
  });
  if (fill == nullptr) Fail("Sheaf", "this operation has no kernel for ", kernel.dtype);
  std::array<T, kMostOperands> numbers;
  for (int i = 0; i < kernel.count; ++i) numbers[i] = kernel.operands[i].number.As<T>();
  const int64_t inner = kernel.layout.inner;
  // Lanes run down the rows of a single column.
  const bool upright = inner == 1;
  ForEachBlock(kernel.layout, kernel.width, [&](const Block& block) {
    Rectangle<T> rectangle;
    rectangle.out = static_cast<T*>(kernel.out) + block.row * inner + block.column;
    rectangle.out_stride = inner;
    rectangle.rows = upright ? 1 : block.rows;
    rectangle.columns = upright ? block.rows : block.columns;
    for (int i = 0; i < kernel.count; ++i) {
      const Operand& operand = kernel.operands[i];
      const T* data = operand.data ? static_cast<const T*>(operand.data) : &numbers[i];
      rectangle.sources[i] = {data + operand.Offset(block.bag, block.row, block.head, block.column),
                              operand.row_stride,
                              upright ? operand.row_stride != 0 : operand.per_column};
    }
    fill(rectangle);
  });
}

}  // namespace

void RunMap(const MapKernel& kernel) {
  VisitNumeric(kernel.dtype, [&]<class T>(T) { MapAs<T>(kernel); });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunMap);
void RunOnCpu(const MapKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunMap)(kernel); }

}  // namespace sheaf::detail
#endif
