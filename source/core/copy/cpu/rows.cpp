// The CPU copies a row at a time, so that it finds where each one is only once.
#include <algorithm>
#include <cstring>

#include "sheaf/core/copy/kernels.h"

namespace sheaf::detail {
namespace {

constexpr int64_t kBytesPerStep = 4;
constexpr int64_t kLongRow = 1 << 16;  // Bytes; longer rows are shared among threads.
constexpr int64_t kRowsAhead = 16;

/// Short rows are not worth a call of memcpy. Two moves that overlap cover each range of lengths.
[[gnu::always_inline]] inline void CopyRow(char* to, const char* from, int64_t bytes) {
  const auto twice = [&](size_t size) {
    std::memcpy(to, from, size);
    std::memcpy(to + bytes - size, from + bytes - size, size);
  };
  if (bytes > 64 || bytes < 4) {
    std::memcpy(to, from, bytes);
  } else {
    bytes >= 32 ? twice(32) : bytes >= 16 ? twice(16) : bytes >= 8 ? twice(8) : twice(4);
  }
}

/// Calls `copy(row, skipped, bytes)` on stretches that cover `rows` rows.
template <class Copy>
void ForEachRow(int64_t rows, int64_t row_bytes, const Copy& shared_copy) {
  const int64_t parts = CeilDiv(row_bytes, kLongRow);
  ParallelRanges(rows * parts, std::min(row_bytes, kLongRow) / kBytesPerStep + 1,
                 [&](int64_t begin, int64_t end) {
                   const Copy copy = shared_copy;  // A local copy cannot alias what it writes.
                   const int64_t bytes = row_bytes;
                   for (int64_t i = begin; parts == 1 && i < end; ++i) copy(i, 0, bytes);
                   for (int64_t i = begin; parts > 1 && i < end; ++i)
                     copy(i / parts, i % parts * kLongRow,
                          std::min(kLongRow, bytes - i % parts * kLongRow));
                 });
}

}  // namespace

void RunOnCpu(const StridedKernel& kernel) {
  const int64_t length = kernel.strides.order > 0 ? kernel.strides.lengths[0].divisor() : 1;
  VisitWidth(kernel.element_bytes, [&]<class Word>(Word) {
    constexpr int64_t kSize = sizeof(Word);
    ForEachRow(kernel.count / length, length * kSize,
               [kernel, length](int64_t row, int64_t skipped, int64_t bytes) {
                 const int64_t step = kernel.strides.steps[0];
                 const Word* from = static_cast<const Word*>(kernel.in) +
                                    kernel.strides.Offset(row, 1) + skipped / kSize * step;
                 Word* const to = static_cast<Word*>(kernel.out) + row * length + skipped / kSize;
                 if (step == 1)
                   return CopyRow(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from),
                                  bytes);
                 for (int64_t i = 0; i < bytes / kSize; ++i, from += step) to[i] = *from;
               });
  });
}

void RunOnCpu(const RectangleKernel& kernel) {
  ForEachRow(kernel.rows, kernel.row_bytes, [kernel](int64_t row, int64_t skipped, int64_t bytes) {
    CopyRow(static_cast<char*>(kernel.out) + row * kernel.out_pitch + skipped,
            static_cast<const char*>(kernel.in) + row * kernel.in_pitch + skipped, bytes);
  });
}

void RunOnCpu(const TakeRowsKernel& kernel) {
  ForEachRow(kernel.count, kernel.row_bytes, [kernel](int64_t i, int64_t skipped, int64_t bytes) {
    const auto row_at = [&](int64_t at) {
      return static_cast<const char*>(kernel.in) +
             std::max<int64_t>(kernel.rows[at], 0) * kernel.row_bytes;
    };
    __builtin_prefetch(row_at(std::min(i + kRowsAhead, kernel.count - 1)));
    char* const to = static_cast<char*>(kernel.out) + i * kernel.row_bytes + skipped;
    kernel.rows[i] < 0 ? void(std::memset(to, -1, bytes)) : CopyRow(to, row_at(i) + skipped, bytes);
  });
}

}  // namespace sheaf::detail
