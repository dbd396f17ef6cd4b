#include "sheaf/core/index/pick.h"

#include <atomic>

#include "sheaf/tensor/cpu/cache_line.h"

namespace sheaf::detail {
namespace {

constexpr int64_t kUnrolled = 4;
constexpr int64_t kPrefetchBytes = 4096, kMostPrefetchedBytes = 16384;

/// The rows [begin, end) of the result, seen as `[outer * count, inner]`.
template <class Word, class Index>
bool PickRows(const PickKernel kernel, int64_t begin, int64_t end, auto inner) {
  const auto* const indices = static_cast<const Index*>(kernel.indices.data);
  const int64_t index_step = kernel.are_shared ? 1 : inner;
  const int64_t column_step = kernel.are_shared ? 0 : 1;
  // The hardware cannot follow the order in which a slice is read. If most of its cache lines will
  // be, a later slice is asked for.
  const int64_t size = kernel.length * inner;
  const bool prefetches = kernel.count * inner * kPerLine<Word> >= size && size >= kPerLine<Word> &&
                          size * int64_t{sizeof(Word)} <= kMostPrefetchedBytes;
  const int64_t ahead = std::max<int64_t>(size, kPrefetchBytes / sizeof(Word));
  Word* out = static_cast<Word*>(kernel.out) + begin * inner;
  for (int64_t slice = begin / kernel.count, row = begin; row < end; ++slice) {
    const Word* const in = static_cast<const Word*>(kernel.in) + slice * size;
    for (int64_t i = 0; prefetches && i < size; i += kPerLine<Word>)
      __builtin_prefetch(in + ahead + i);
    const Index* at = indices + (kernel.are_shared ? row - slice * kernel.count : row * inner);
    const auto pick = [&](int64_t rows) {
      for (int64_t r = 0; r < rows; ++r, at += index_step) {
        for (int64_t c = 0; c < inner; ++c) {
          const int64_t index = at[c * column_step];
          if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(kernel.length)) return false;
          *out++ = in[index * inner + c];
        }
      }
      row += rows;
      return true;
    };
    const int64_t stop = std::min(end, (slice + 1) * kernel.count);
    while (row + kUnrolled <= stop) {
      if (!pick(kUnrolled)) return false;
    }
    if (!pick(stop - row)) return false;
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
