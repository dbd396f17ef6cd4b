// A batch of tiny products, in plain loops whose lanes run along whatever is adjacent in memory.
#include "sheaf/core/matrix/cpu/tiny.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/matrix/cpu/tiny.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

enum class Lanes { AlongColumns, AlongDepth, None };

/// One row of a product, whose factors from `a` are `a_step` apart.
template <Lanes kLanes, class T>
HWY_INLINE void MultiplyRow(const ProductKernel& kernel, const T* a, int64_t a_step, const T* b,
                            T* out) {
  using V = Pack<T>;
  const int64_t columns = kernel.columns;
  const int64_t depth = kernel.depth;
  const T* const addend = kernel.accumulates ? out : static_cast<const T*>(kernel.bias);
  for (int64_t c = 0; kLanes == Lanes::AlongColumns && c < columns; c += V::kLanes) {
    V sum = addend ? V::Load(addend + c, columns - c) : V(0);
    for (int64_t k = 0; k < depth; ++k)
      sum = sum + V::Load(b + k * columns + c, columns - c) * a[k * a_step];
    sum.Store(out + c, columns - c);
  }
  for (int64_t c = 0; kLanes == Lanes::AlongDepth && c < columns; ++c, b += depth) {
    V sum = 0;
    for (int64_t k = 0; k < depth; k += V::kLanes)
      sum = sum + V::Load(a + k, depth - k) * V::Load(b + k, depth - k);
    out[c] = (addend ? addend[c] : 0) + hn::GetLane(hn::SumOfLanes(typename V::Tag(), sum.raw));
  }
  const int64_t b_step = kernel.transpose_b ? 1 : columns;
  for (int64_t c = 0; kLanes == Lanes::None && c < columns;
       ++c, b += kernel.transpose_b ? depth : 1) {
    T sum = addend ? addend[c] : 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += a[k * a_step] * b[k * b_step];
      asm("");  // The compiler's own vectors would take longer to set up than this does.
    }
    out[c] = sum;
  }
}

template <Lanes kLanes, class T>
void MultiplyRange(const ProductKernel kernel, int64_t first, int64_t end) {
  const int64_t rows = kernel.rows;
  T* out = static_cast<T*>(kernel.out) + first * rows * kernel.columns;
  for (int64_t i = first; i < end; ++i) {
    const T* a = static_cast<const T*>(kernel.a) + i * rows * kernel.depth;
    const T* const b = static_cast<const T*>(kernel.b) + i * kernel.depth * kernel.columns;
    for (int64_t r = 0; r < rows;
         ++r, out += kernel.columns, a += kernel.transpose_a ? 1 : kernel.depth)
      MultiplyRow<kLanes>(kernel, a, kernel.transpose_a ? rows : 1, b, out);
  }
}

}  // namespace

void RunTinyProducts(ProductKernel kernel) {
  // A vector lies the same way in memory whether or not it is transposed.
  if (kernel.columns == 1 && kernel.bias == nullptr) {
    std::swap(kernel.a, kernel.b);
    std::swap(kernel.rows, kernel.columns);
    kernel.transpose_b = !kernel.transpose_a;
  }
  kernel.transpose_a = kernel.transpose_a && kernel.rows > 1;
  kernel.transpose_b = kernel.columns == 1 || (kernel.transpose_b && kernel.depth > 1);
  constexpr int64_t kFewestLanes = 4;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    auto multiply = MultiplyRange<Lanes::None, T>;
    if (!kernel.transpose_b && kernel.columns >= kFewestLanes)
      multiply = MultiplyRange<Lanes::AlongColumns, T>;
    if (kernel.transpose_b && !kernel.transpose_a && kernel.depth > kFewestLanes)
      multiply = MultiplyRange<Lanes::AlongDepth, T>;
    ParallelRanges(kernel.batch, kernel.rows * kernel.columns * kernel.depth,
                   [&](int64_t first, int64_t end) { multiply(kernel, first, end); });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunTinyProducts);
void MultiplyTiny(const ProductKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunTinyProducts)(kernel); }

}  // namespace sheaf::detail
#endif
