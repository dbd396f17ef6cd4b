// Sheaf's own matrix product, for AVX2 and AVX-512. It takes a *slab* of the factors at a time. All
// threads first pack `b` into *panels* as wide as the registers hold, and `a` if it is transposed;
// then they share out the tiles of the result. Each result is added up in the order of the depth.

#include "sheaf/core/kernel/cpu/widest.h"

#include <array>
#include <optional>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/matrix/cpu/gemm.h"
#include "sheaf/core/matrix/policy.h"
#include "sheaf/tensor/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/matrix/cpu/packed.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/map/formulas.inc"
#include "sheaf/core/matrix/cpu/panels.inc"

template <class T>
class Slab {
 public:
  /// The rows, columns and depth from `start` on.
  Slab(const Gemm<T>& gemm, GemmSizes start, GemmSizes most, bool packs_b, T* memory)
      : gemm_(gemm),
        start_(start),
        sizes_{std::min(most.rows, gemm.sizes.rows - start.rows),
               std::min(most.columns, gemm.sizes.columns - start.columns),
               std::min(most.depth, gemm.sizes.depth - start.depth)},
        b_(packs_b ? memory : nullptr),
        a_(gemm.a.is_transposed ? memory + (packs_b ? Padded<T>(most.columns) * most.depth : 0)
                                : nullptr) {}

  void Run() const {
    const int64_t panels = CeilDiv(sizes_.columns, kWidth<T>);
    // Each task reads along the rows that its factor is stored in.
    const int64_t copies = CeilDiv(sizes_.depth, Policy::kCopiedDepth);
    const int64_t of_b = !b_ ? 0
                         : gemm_.b.is_transposed
                             ? panels * CeilDiv(sizes_.depth, Policy::kTurnedDepth)
                             : copies;
    ParallelFor(of_b + (a_ ? copies : 0),
                ((b_ ? sizes_.columns : 0) + (a_ ? sizes_.rows : 0)) * sizes_.depth,
                [&](int64_t task) {
                  if (task >= of_b) return CopyA((task - of_b) * Policy::kCopiedDepth);
                  gemm_.b.is_transposed
                      ? TurnB(task % panels * kWidth<T>, task / panels * Policy::kTurnedDepth)
                      : CopyB(task * Policy::kCopiedDepth);
                });

    int64_t tall = std::min(Policy::kTileRows, sizes_.rows);
    int64_t wide = std::min(Policy::kTilePanels, panels) * kWidth<T>;
    const auto count = [&] { return CeilDiv(sizes_.rows, tall) * CeilDiv(sizes_.columns, wide); };
    while (count() < Policy::kFewestTiles && tall * wide * sizes_.depth > Policy::kTileWork &&
           (tall > kRows || wide > kWidth<T>)) {
      if (wide > kWidth<T> && wide >= tall) {
        wide = CeilDiv(wide, 2 * kWidth<T>) * kWidth<T>;
      } else {
        tall = CeilDiv(tall, 2 * kRows) * kRows;
      }
    }
    const int64_t down = CeilDiv(sizes_.rows, tall);
    const int64_t across = CeilDiv(sizes_.columns, wide);
    ParallelFor(
        down * across,
        sizes_.rows * Padded<T>(sizes_.columns) * sizes_.depth / ProductPolicy::kWorkPerStep,
        [&](int64_t task) {
          const int64_t row = task / across * tall;
          const int64_t column = task % across * wide;
          MultiplyTile(row, std::min(row + tall, sizes_.rows), column,
                       std::min(column + wide, sizes_.columns));
        });
  }

 private:
  int64_t WidthAt(int64_t column) const { return std::min(kWidth<T>, sizes_.columns - column); }
  T* PanelAt(int64_t column, int64_t first) const {
    return b_ + column * sizes_.depth + first * Padded<T>(WidthAt(column));
  }
  T* StripAt(int64_t row, int64_t first) const { return a_ + row * sizes_.depth + first * kRows; }

  const T* InA(int64_t row, int64_t first) const {
    return gemm_.a.At(start_.rows + row, start_.depth + first);
  }
  const T* InB(int64_t column, int64_t first) const {
    return gemm_.b.At(start_.depth + first, start_.columns + column);
  }

  void TurnB(int64_t column, int64_t first) const {
    TurnPanel(InB(column, first), gemm_.b.pitch,
              std::min(Policy::kTurnedDepth, sizes_.depth - first), WidthAt(column),
              PanelAt(column, first));
  }

  void CopyB(int64_t first) const {
    const int64_t depth = std::min(Policy::kCopiedDepth, sizes_.depth - first);
    for (int64_t column = 0; column < sizes_.columns; column += kWidth<T>)
      CopyPanel(InB(column, first), gemm_.b.pitch, depth, WidthAt(column), PanelAt(column, first));
  }

  void CopyA(int64_t first) const {
    const int64_t depth = std::min(Policy::kCopiedDepth, sizes_.depth - first);
    for (int64_t row = 0; row < sizes_.rows; row += kRows)
      CopyStrip(InA(row, first), gemm_.a.pitch, depth, sizes_.rows - row, StripAt(row, first));
  }

  void MultiplyTile(int64_t top, int64_t bottom, int64_t left, int64_t right) const {
    T* const out = gemm_.out + start_.rows * gemm_.pitch + start_.columns;
    for (int64_t first = 0; first < sizes_.depth; first += Policy::kDepth) {
      const bool adds = gemm_.adds || start_.depth + first > 0;
      for (int64_t row = top; row < bottom; row += kRows) {
        for (int64_t column = left; column < right; column += kWidth<T>) {
          T* const to = out + row * gemm_.pitch + column;
          const int64_t width = WidthAt(column);
          const Block<T> block{a_ ? StripAt(row, first) : InA(row, first),
                               a_ ? 1 : gemm_.a.pitch,
                               a_ ? kRows : 1,
                               b_ ? PanelAt(column, first) : InB(column, first),
                               b_ ? Padded<T>(width) : gemm_.b.pitch,
                               std::min(Policy::kDepth, sizes_.depth - first),
                               width,
                               gemm_.scale,
                               adds         ? to
                               : gemm_.bias ? gemm_.bias + start_.columns + column
                                            : nullptr,
                               adds ? gemm_.pitch : 0,
                               to,
                               gemm_.pitch};
          MultiplyBlock(block, std::min<int64_t>(kRows, bottom - row));
        }
      }
    }
    if (gemm_.epilogue == Formula::Add || start_.depth + sizes_.depth < gemm_.sizes.depth) return;
    for (int64_t row = top; row < bottom; ++row)
      Activate(gemm_.epilogue, out + row * gemm_.pitch + left, right - left);
  }

  const Gemm<T>& gemm_;
  GemmSizes start_, sizes_;
  T* b_;  ///< Its panels, or null if it is read in place.
  T* a_;  ///< Its strips of kRows, likewise.
};

template <class T>
void MultiplyBySlabs(const Gemm<T>& gemm) {
  const auto [rows, columns, depth] = gemm.sizes;
  if (rows == 1 && gemm.b.is_transposed) {
    constexpr int64_t kLanes = Pack<T>::kLanes;
    return ParallelFor(CeilDiv(gemm.sizes.columns, kLanes),
                       columns * depth / Policy::kRowWorkPerStep,
                       [&](int64_t i) { MultiplyOneRow(gemm, i * kLanes); });
  }
  const bool packs_b = gemm.b.is_transposed || columns != Padded<T>(columns) ||
                       (rows > Policy::kUnpackedRows &&
                        depth * gemm.b.pitch * int64_t{sizeof(T)} > Policy::kUnpackedBytes);
  GemmSizes most{gemm.a.is_transposed ? std::min(rows, Policy::kSlabSide) : rows,
                 std::min(columns, CeilDiv(Policy::kSlabSide, kWidth<T>) * kWidth<T>), 0};
  const int64_t packed = (packs_b ? Padded<T>(most.columns) : 0) +
                         (gemm.a.is_transposed ? CeilDiv(most.rows, kRows) * kRows : 0);
  const int64_t blocks =
      Policy::kSlabBytes / (std::max<int64_t>(packed, 1) * Policy::kDepth * int64_t{sizeof(T)});
  most.depth = std::min(depth, std::max<int64_t>(blocks, 1) * Policy::kDepth);
  HWY_ALIGN std::array<T, Policy::kStackBytes / sizeof(T)> stack;
  std::optional<Scratch<T>> heap;
  if (packed * most.depth > std::ssize(stack)) heap.emplace(Device::Cpu(), packed * most.depth);
  for (int64_t row = 0; row < rows; row += most.rows) {
    for (int64_t column = 0; column < columns; column += most.columns) {
      for (int64_t first = 0; first < depth; first += most.depth)
        Slab<T>(gemm, {row, column, first}, most, packs_b, heap ? heap->data() : stack.data())
            .Run();
    }
  }
}

}  // namespace

const char* NameOfVectors() {
  return SHEAF_OWN_PRODUCTS && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 ? hwy::TargetName(HWY_TARGET)
                                                                      : nullptr;
}
void MultiplyFloats(const Gemm<float>& gemm) { MultiplyBySlabs(gemm); }
void MultiplyDoubles(const Gemm<double>& gemm) { MultiplyBySlabs(gemm); }

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(NameOfVectors);
HWY_EXPORT(MultiplyFloats);
HWY_EXPORT(MultiplyDoubles);

const char* PackedVectors() { return HWY_DYNAMIC_DISPATCH(NameOfVectors)(); }
void MultiplyPacked(const Gemm<float>& gemm) { HWY_DYNAMIC_DISPATCH(MultiplyFloats)(gemm); }
void MultiplyPacked(const Gemm<double>& gemm) { HWY_DYNAMIC_DISPATCH(MultiplyDoubles)(gemm); }

}  // namespace sheaf::detail
#endif
