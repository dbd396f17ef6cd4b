#include <array>

#include "sheaf/core/map/cpu/blocks.h"
#include "sheaf/core/map/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/map/cpu/map.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/map/formulas.inc"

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
  // One value for a whole row is read again and again from a vector of its own, so that there is
  // one loop for every way to broadcast.
  T repeated[sizeof...(kOperand)][V::kLanes];
  const int64_t moves[] = {-int64_t{sources[kOperand].per_column}...};
  const int64_t columns = rectangle.columns;
  for (int64_t row = 0; row < rectangle.rows; ++row) {
    const T* from[] = {sources[kOperand].data + row * sources[kOperand].row_stride...};
    (V(*from[kOperand]).Store(repeated[kOperand]), ...);
    ((from[kOperand] = moves[kOperand] ? from[kOperand] : repeated[kOperand]), ...);
    T* const to = rectangle.out + row * rectangle.out_stride;
    for (int64_t column = 0; column < columns; column += V::kLanes) {
      const int64_t count = columns - column;
      Apply(Tag(), V::Load(from[kOperand] + (column & moves[kOperand]), count)...)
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

/// 16-bit floats go through buffers of float, a stretch of a row at a time. An operand with no data
/// is the number.
template <class T>
void FillWidened(Filler<float> fill, const Rectangle<T>& rectangle, int count,
                 const float* numbers) {
  float buffers[kMostOperands + 1][MapPolicy::kWidenedElements];
  Rectangle<float> wide{buffers[kMostOperands], 0, 1, 0, {}};
  for (int64_t row = 0; row < rectangle.rows; ++row) {
    for (int64_t column = 0; column < rectangle.columns; column += MapPolicy::kWidenedElements) {
      wide.columns = std::min(MapPolicy::kWidenedElements, rectangle.columns - column);
      for (int i = 0; i < count; ++i) {
        const auto [data, row_stride, per_column] = rectangle.sources[i];
        wide.sources[i] = {data ? buffers[i] : &numbers[i], 0, per_column};
        if (data == nullptr) continue;
        const T* from = data + row * row_stride + (per_column ? column : 0);
        for (int64_t c = 0, end = per_column ? wide.columns : 1; c < end; ++c)
          buffers[i][c] = static_cast<float>(from[c]);
      }
      fill(wide);
      T* to = rectangle.out + row * rectangle.out_stride + column;
      for (int64_t c = 0; c < wide.columns; ++c) to[c] = T(buffers[kMostOperands][c]);
    }
  }
}

/// Scattered, narrow rows are too short to go one by one. So operands that are not laid out as the
/// result is are lined up in buffers, for many rows at a time.
template <class T>
void FillByOwners(Filler<T> fill, const MapKernel& kernel, const T* numbers) {
  const int64_t inner = kernel.layout.inner;
  const int64_t at_once = MapPolicy::kGatheredElements / inner;
  ParallelRanges(kernel.layout.rows, inner, [&](int64_t first, int64_t end) {
    T buffers[kMostOperands][MapPolicy::kGatheredElements];
    const Keys owners = kernel.layout.owners;
    for (; first < end; first += at_once) {
      const int64_t rows = std::min(at_once, end - first);
      Rectangle<T> flat{static_cast<T*>(kernel.out) + first * inner, 0, 1, rows * inner, {}};
      for (int i = 0; i < kernel.count; ++i) {
        const Operand operand = kernel.operands[i];
        const auto* const data = static_cast<const T*>(operand.data);
        const bool is_flat = operand.bag_stride == 0 && operand.row_stride == inner &&
                             (operand.per_column || inner == 1);
        flat.sources[i] = {!data     ? &numbers[i]
                           : is_flat ? data + first * inner
                                     : buffers[i],
                           0, data != nullptr};
        for (int64_t c = 0; data && !is_flat && c < inner; ++c) {
          const T* const column = data + operand.Offset(0, first, c / kernel.width, c);
          for (int64_t r = 0; r < rows; ++r)
            buffers[i][r * inner + c] = column[operand.Offset(owners[first + r], r, 0, 0)];
        }
      }
      fill(flat);
    }
  });
}

template <class T>
void MapAs(const MapKernel& kernel) {
  using Lane = Widened<T>;
  Filler<Lane> fill = nullptr;
  VisitFormula(kernel.formula, [&]<class Tag>(Tag) {
    fill = FillerOf<Tag, Lane>(std::make_index_sequence<kArity<Tag, Pack<Lane>>>());
  });
  if (fill == nullptr) Fail("Sheaf", "this operation has no kernel for ", kernel.dtype);
  std::array<Lane, kMostOperands> numbers;
  for (int i = 0; i < kernel.count; ++i) numbers[i] = kernel.operands[i].number.As<Lane>();

  const int64_t inner = kernel.layout.inner;
  // Lanes run down the rows of a single column.
  const bool upright = inner == 1;
  const auto fill_block = [&](const Block& block, T* to) {
    Rectangle<T> rectangle;
    rectangle.out = to;
    rectangle.out_stride = inner;
    rectangle.rows = upright ? 1 : block.rows;
    rectangle.columns = upright ? block.rows : block.columns;
    for (int i = 0; i < kernel.count; ++i) {
      const Operand& operand = kernel.operands[i];
      const auto* data = static_cast<const T*>(operand.data);
      if constexpr (!kIsHalf<T>) data = data ? data : &numbers[i];
      rectangle.sources[i] = {data + operand.Offset(block.bag, block.row, block.head, block.column),
                              operand.row_stride,
                              upright ? operand.row_stride != 0 : operand.per_column};
    }
    if constexpr (kIsHalf<T>) {
      FillWidened(fill, rectangle, kernel.count, numbers.data());
    } else {
      fill(rectangle);
    }
  };
  T* const out = static_cast<T*>(kernel.out);
  if constexpr (std::is_floating_point_v<T>) {
    if (kernel.layout.overlaps) return SumBlocks(kernel.layout, kernel.width, out, fill_block);
    if (kernel.layout.owners.data && inner > 0) return FillByOwners(fill, kernel, numbers.data());
  }
  ForEachBlock(kernel.layout, kernel.width, out, fill_block);
}

}  // namespace

void RunMap(const MapKernel& kernel) {
  VisitAmong<float, double, Float16, BFloat16, int32_t, int64_t>(
      kernel.dtype, [&]<class T>(T) { MapAs<T>(kernel); });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunMap);
void RunOnCpu(const MapKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunMap)(kernel); }

}  // namespace sheaf::detail
#endif
