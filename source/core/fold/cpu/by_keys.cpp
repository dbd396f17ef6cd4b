// Each stretch of the rows has a table of its own, and the tables are merged in order. How many
// there are depends on shapes alone. Totals are in double.
#include <algorithm>

#include "sheaf/core/fold/key_kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

/// `out[cell]` is what `merge` makes of 0 and the cell's `term(row, column)`s.
template <class T, class Term, class Merge>
void Scatter(const KeyedElements& elements, T* out, const Term& shared_term, const Merge& merge) {
  const int64_t worth =
      std::min(elements.rows / KeyPolicy::kTableRows,
               elements.rows * elements.inner / elements.cells / KeyPolicy::kTableRowsPerBag);
  const auto tables = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(worth, 2, KeyPolicy::kMostTables)));
  const int64_t pitch = elements.cells + 16;  // Keeps threads off each other's cache lines.
  const Scratch<T> memory(Device::Cpu(), tables * pitch);
  ParallelFor(tables, elements.rows, [&](int64_t part) {
    const Term term = shared_term;  // Local copies cannot alias the table.
    const KeyedElements own = elements;
    T* const table = &memory[part * pitch];
    std::fill_n(table, own.cells, 0);
    const int64_t begin = own.rows * part / tables;
    const int64_t end = own.rows * (part + 1) / tables;
    const auto add_rows = [&](auto inner) {
      for (int64_t row = begin; row < end; ++row) {
        T* const cells = table + own.keys[row] * inner;
        for (int64_t c = 0; c < inner; ++c) cells[c] = merge(cells[c], term(row, c));
      }
    };
    own.inner == 1 ? add_rows(std::integral_constant<int64_t, 1>()) : add_rows(own.inner);
  });
  ParallelRanges(elements.cells, tables, [&](int64_t begin, int64_t end) {
    std::copy(&memory[begin], &memory[end], out + begin);
    for (int64_t part = 1; part < tables; ++part) {
      for (int64_t i = begin; i < end; ++i) out[i] = merge(out[i], memory[part * pitch + i]);
    }
  });
}

/// The same, where an element that is left out gives 0.
template <class T, class Term, class Merge>
void ScatterKept(const KeyedElements& elements, T* out, const Term& term, const Merge& merge) {
  if (!elements.omission.any()) return Scatter(elements, out, term, merge);
  Scatter(
      elements, out,
      [elements, term](int64_t row, int64_t column) {
        // In bits, as a branch could not be predicted.
        return BitCast<T>(BitCast<uint64_t>(term(row, column)) &
                          -uint64_t{elements.Keeps(row, column)});
      },
      merge);
}

}  // namespace

void RunOnCpu(const PeaksKernel& kernel) {
  ScatterKept(
      kernel.elements, kernel.ranks,
      [kernel](int64_t row, int64_t column) {
        return kernel.RankOf(kernel.elements.x[row * kernel.elements.inner + column], row);
      },
      [](uint64_t a, uint64_t b) { return std::max(a, b); });
}

void RunOnCpu(const TotalsKernel& kernel) {
  if (!kernel.counts && kernel.weights.data == nullptr) {
    const auto element = [x = kernel.elements.x, inner = kernel.elements.inner](
                             int64_t row, int64_t column) -> double {
      return x[row * inner + column];
    };
    return ScatterKept(kernel.elements, kernel.totals, element, std::plus<>());
  }
  ScatterKept(
      kernel.elements, kernel.totals,
      [kernel](int64_t row, int64_t column) { return kernel.TermAt(row, column); }, std::plus<>());
}

}  // namespace sheaf::detail
