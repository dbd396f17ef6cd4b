// Each stretch of the rows has a table of states of its own, and the tables are merged in order.
// How many there are depends on shapes alone. A state's default is neutral, and `+` merges two.
// Where threads outnumber the tables, each takes a *band* of one table's bags, which changes no
// sum.
#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

#include "sheaf/core/fold/key_kernels.h"
#include "sheaf/tensor/cpu/serial.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

struct Highest {
  Highest operator+(uint64_t other) const { return {std::max(rank, other)}; }
  Highest operator+(const Highest& b) const { return *this + b.rank; }
  uint64_t rank = 0;
};

/// A sum of doubles that keeps what each addition rounds away, and so is accurate at any length.
struct Compensated {
  Compensated operator+(double term) const {
    const double total = sum + term;
    const double taken = total - sum;
    return {total, rest + ((sum - (total - taken)) + (term - taken))};
  }
  Compensated operator+(const Compensated& b) const {
    return Compensated{sum, rest + b.rest} + b.sum;
  }
  explicit operator double() const { return sum + rest; }

  double sum = 0, rest = 0;
};

template <class T>
using SumOf = std::conditional_t<std::is_same_v<T, double>, Compensated, double>;

/// The sums of deviations and of their squares.
template <class T>
struct Deviations {
  /// A square that would underflow still shows.
  Deviations operator+(double step) const {
    const double least = step == 0 ? 0 : std::numeric_limits<double>::min();
    return {steps + step, squares + std::max(step * step, least)};
  }
  Deviations operator+(const Deviations& b) const { return {steps + b.steps, squares + b.squares}; }

  double steps = 0;
  SumOf<T> squares = {};
};

/// Lists those of the rows [begin, end) whose keys are in a band, and returns how many they are.
int64_t ListRows(Keys keys, int64_t begin, int64_t end, int64_t first_bag, int64_t end_bag,
                 int32_t* listed) {
  int64_t count = 0;
  for (int64_t row = begin; row < end; ++row) {
    listed[count] = static_cast<int32_t>(row);
    count +=
        static_cast<uint64_t>(keys[row] - first_bag) < static_cast<uint64_t>(end_bag - first_bag);
  }
  return count;
}

/// Calls `finish(cell, state)` with the sum of each cell's `term(row, column)`s. Returns whether
/// every call did. The terms may read an element for each cell from `beside`.
template <class State, class Term, class Finish>
bool Scatter(const KeyedElements& elements, const Term& shared_term, const Finish& shared_finish,
             const char* beside = nullptr) {
  const int64_t worth =
      std::min(elements.rows / KeyPolicy::kTableRows,
               elements.rows * elements.inner / elements.cells / KeyPolicy::kTableRowsPerBag);
  const auto tables = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(worth, 2, KeyPolicy::kMostTables)));
  // Keeps threads off each other's cache lines, and off those that their neighbours prefetch.
  const int64_t pitch = elements.cells + 128;
  const Scratch<State> memory(Device::Cpu(), tables * pitch);
  const int64_t bags = elements.cells / elements.inner;
  const int64_t bands = std::clamp<int64_t>(bags / KeyPolicy::kBandBags, 1,
                                            std::max<int64_t>(ThreadsHere() / tables, 1));
  ParallelFor(tables * bands, elements.rows, [&](int64_t task) {
    const Term term = shared_term;  // Local copies cannot alias the table.
    const KeyedElements own = elements;
    const int64_t part = task / bands, band = task % bands;
    const int64_t first_bag = bags * band / bands, end_bag = bags * (band + 1) / bands;
    State* const table = &memory[part * pitch];
    std::fill(table + first_bag * own.inner, table + end_bag * own.inner, State{});
    const bool is_far = own.cells * int64_t{sizeof(State)} > KeyPolicy::kCachedBytes;
    const auto add_rows = [&](int64_t count, const auto& row_at, auto inner) {
      const int64_t prefetched = is_far ? count - KeyPolicy::kRowsAhead : 0;
      for (int64_t i = 0; i < count; ++i) {
        if (i < prefetched) {
          const int64_t later = own.keys[row_at(i + KeyPolicy::kRowsAhead)] * inner;
          __builtin_prefetch(table + later, 1);
          if (beside != nullptr) __builtin_prefetch(beside + later * SizeOf(own.dtype));
        }
        const int64_t row = row_at(i);
        State* const cells = table + own.keys[row] * inner;
        for (int64_t c = 0; c < inner; ++c) cells[c] = cells[c] + term(row, c);
      }
    };
    const int64_t begin = own.rows * part / tables;
    const int64_t end = own.rows * (part + 1) / tables;
    if (bands == 1) {
      const auto row_at = [begin](int64_t i) { return begin + i; };
      return own.inner == 1 ? add_rows(end - begin, row_at, std::integral_constant<int64_t, 1>())
                            : add_rows(end - begin, row_at, own.inner);
    }
    std::array<int32_t, KeyPolicy::kListedRows> listed;
    for (int64_t done = begin; done < end; done += std::ssize(listed)) {
      add_rows(
          ListRows(own.keys, done, std::min(done + std::ssize(listed), end), first_bag, end_bag,
                   listed.data()),
          [&](int64_t i) { return listed[i]; }, own.inner);
    }
  });
  std::atomic<bool> all = true;
  ParallelRanges(elements.cells, tables, [&](int64_t begin, int64_t end) {
    const Finish finish = shared_finish;
    State* const first = memory.data();
    for (int64_t part = 1; part < tables; ++part) {
      for (int64_t i = begin; i < end; ++i) first[i] = first[i] + first[part * pitch + i];
    }
    bool own = true;
    for (int64_t i = begin; i < end; ++i) own &= finish(i, first[i]);
    if (!own) all = false;
  });
  return all;
}

/// The same for elements of type `T`, where one that is left out gives a term of 0.
template <class T, class State, class Term, class Finish>
bool ScatterKept(const KeyedElements& elements, const Term& term, const Finish& finish,
                 const char* beside = nullptr) {
  if (!elements.omission.any()) return Scatter<State>(elements, term, finish, beside);
  const auto kept_term = [elements, term](int64_t row, int64_t column) {
    // In bits, as a branch could not be predicted.
    return BitCast<decltype(term(row, column))>(BitCast<uint64_t>(term(row, column)) &
                                                -uint64_t{elements.Keeps<T>(row, column)});
  };
  return Scatter<State>(elements, kept_term, finish, beside);
}

/// The CPU is given 16-bit floats in Float32.
template <class Visitor>
void VisitElements(const KeyedElements& elements, const Visitor& visit) {
  VisitAmong<float, double, int32_t, int64_t, Truth>(elements.dtype, visit);
}

template <class T>
bool AddUpFloats(const TotalsKernel& kernel) {
  const auto finish = [results = kernel.results](int64_t cell, const SumOf<T>& sum) {
    const auto total = static_cast<double>(sum);
    results.Write<T>(cell, total);
    return sizeof(T) < 8 || std::isfinite(total);
  };
  if (kernel.weights.data != nullptr) {
    const auto term = [kernel](int64_t row, int64_t c) { return kernel.TermAt<T>(row, c); };
    return ScatterKept<T, SumOf<T>>(kernel.elements, term, finish);
  }
  const auto term = [all = kernel.elements](int64_t row, int64_t column) -> double {
    return all.At<T>(row * all.inner + column);
  };
  return ScatterKept<T, SumOf<T>>(kernel.elements, term, finish);
}

template <class T>
bool FinishMoments(const DeviationsKernel& kernel, int64_t cell, const Deviations<T>& sums) {
  using Limits = std::numeric_limits<T>;
  const auto count = static_cast<double>(kernel.lengths[cell]);
  const double shift = count == 0 ? 0 : sums.steps / count;
  const auto around = static_cast<double>(sums.squares);
  const double squares = std::max(around - sums.steps * shift, 0.0);
  const bool is_sound =
      around < 0x1p-20 * Limits::max() && (around == 0 || around > 0x1p50 * Limits::min());
  const double variance = squares / std::max(count - kernel.options.correction, 0.0);
  const double result = kernel.options.root ? std::sqrt(variance) : variance;
  static_cast<T*>(kernel.out)[cell] = static_cast<T>(count == 0 ? kernel.options.empty.real
                                                     : is_sound ? result
                                                                : HUGE_VAL);
  if (kernel.states == nullptr) return is_sound;
  const double pivot = static_cast<const T*>(kernel.means)[cell];
  // In the order of MomentFields.
  for (int64_t at = cell; const double value : {1.0, count, pivot, shift, squares}) {
    static_cast<T*>(kernel.states)[at] = static_cast<T>(value);
    at += kernel.elements.cells;
  }
  return is_sound;
}

}  // namespace

void RunOnCpu(const PeaksKernel& kernel) {
  VisitElements(kernel.elements, [&]<class T>(T) {
    ScatterKept<T, Highest>(
        kernel.elements,
        [kernel](int64_t row, int64_t column) { return kernel.RankAt<T>(row, column); },
        [ranks = kernel.ranks](int64_t cell, Highest top) { return ranks[cell] = top.rank, true; });
  });
}

bool AddUpOnCpu(const TotalsKernel& kernel) {
  bool is_sound = true;
  VisitElements(kernel.elements, [&]<class T>(T) {
    if constexpr (kIsWhole<T>) {
      ScatterKept<T, uint64_t>(
          kernel.elements,
          [all = kernel.elements](int64_t row, int64_t column) {
            return static_cast<uint64_t>(all.At<T>(row * all.inner + column));
          },
          [results = kernel.results](int64_t cell, uint64_t total) {
            return results.WriteWhole(cell, total), true;
          });
    } else {
      is_sound = AddUpFloats<T>(kernel);
    }
  });
  return is_sound;
}

void RunOnCpu(const CountsKernel& kernel) {
  const auto one = [](int64_t /*row*/, int64_t /*column*/) { return uint32_t{1}; };
  const auto finish = [counts = kernel.counts](int64_t cell, uint32_t count) {
    return counts[cell] = count, true;
  };
  if (!kernel.elements.omission.any()) {
    Scatter<uint32_t>(kernel.elements, one, finish);
    return;
  }
  VisitElements(kernel.elements, [&]<class T>(T) {
    const auto kept = [all = kernel.elements](int64_t row, int64_t column) {
      return uint32_t{all.Keeps<T>(row, column)};
    };
    Scatter<uint32_t>(kernel.elements, kept, finish);
  });
}

bool AddUpOnCpu(const DeviationsKernel& kernel) {
  bool is_sound = true;
  VisitFloat(kernel.elements.dtype, [&]<class T>(T) {
    is_sound = ScatterKept<T, Deviations<T>>(
        kernel.elements,
        [all = kernel.elements, means = static_cast<const T*>(kernel.means)](int64_t row,
                                                                             int64_t column) {
          return double{all.At<T>(row * all.inner + column)} - means[all.CellOf(row, column)];
        },
        [kernel](int64_t cell, const auto& sums) { return FinishMoments(kernel, cell, sums); },
        static_cast<const char*>(kernel.means));
  });
  return is_sound;
}

}  // namespace sheaf::detail
