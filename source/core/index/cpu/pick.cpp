#include "sheaf/core/index/pick.h"

#include <atomic>

namespace sheaf::detail {
namespace {

/// The rows [begin, end) of the result, seen as `[outer * count, inner]`.
template <class Word, class Index>
bool PickRows(const PickKernel kernel, int64_t begin, int64_t end, auto inner) {
  const auto* const indices = static_cast<const Index*>(kernel.indices.data);
  const int64_t index_step = kernel.are_shared ? 1 : inner;
  const int64_t column_step = kernel.are_shared ? 0 : 1;
  Word* out = static_cast<Word*>(kernel.out) + begin * inner;
  for (int64_t slice = begin / kernel.count, row = begin; row < end; ++slice) {
    const Word* const in = static_cast<const Word*>(kernel.in) + slice * kernel.length * inner;
    const Index* at = indices + (kernel.are_shared ? row - slice * kernel.count : row * inner);
    for (const int64_t stop = std::min(end, (slice + 1) * kernel.count); row < stop;
         ++row, at += index_step) {
      for (int64_t c = 0; c < inner; ++c) {
        const int64_t index = at[c * column_step];
        if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(kernel.length)) return false;
        *out++ = in[index * inner + c];
      }
    }
  }
  return true;
}

}  // namespace

bool PickOnCpu(const PickKernel& kernel) {
  std::atomic<bool> are_good = true;
  VisitWidth(kernel.element_bytes, [&]<class Word>(Word) {
    const auto pick = [&]<class Index>(Index) {
      ParallelRanges(kernel.outer * kernel.count, kernel.inner, [&](int64_t begin, int64_t end) {
        constexpr std::integral_constant<int64_t, 1> kOne;
        if (!(kernel.inner == 1 ? PickRows<Word, Index>(kernel, begin, end, kOne)
                                : PickRows<Word, Index>(kernel, begin, end, kernel.inner)))
          are_good = false;
      });
    };
    kernel.indices.wide ? pick(int64_t{}) : pick(int32_t{});
  });
  return are_good;
}

}  // namespace sheaf::detail
