// Integer atomics, whose order does not matter. A peak is the maximum of ranks. A total is exact:
// it is a fixed-point number of as many *limbs* as the terms' exponents need, with a plane of
// counters for each limb. Most floats fall within one limb, and doubles within two or three.
#include "sheaf/core/fold/key_kernels.h"
#include "sheaf/core/kernel/cuda/tally.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

using Counter = unsigned long long;

struct Raise {
  // Few elements raise a peak, and looking is quicker than an atomic.
  static __device__ void InBlock(Counter* to, Counter value) {
    if (value > *static_cast<volatile Counter*>(to)) atomicMax(to, value);
  }
  static __device__ Counter Peek(const Counter* at) { return __ldcg(at); }
  static __device__ void InMemory(Counter* to, Counter value, Counter seen = 0) {
    if (value > seen) atomicMax(to, value);
  }
};

struct Increase {
  /// In halves, as shared memory has no quick 64-bit atomics.
  static __device__ void InBlock(Counter* to, Counter value) {
    auto* const halves = reinterpret_cast<unsigned*>(to);
    const auto low = static_cast<unsigned>(value);
    const bool carries = atomicAdd(halves, low) + low < low;
    atomicAdd(halves + 1, static_cast<unsigned>(value >> 32) + carries);
  }
  static __device__ void InMemory(Counter* to, Counter value) { atomicAdd(to, value); }
};

/// The counters that a block meets first stay in its shared memory, so that common keys do not
/// queue at one address.
template <class Operation>
struct CounterCache {
  static constexpr int kSize = KeyPolicy::kCachedCounters;

  __device__ void Clear() {
    for (int i = threadIdx.x; i < kSize; i += blockDim.x) tags[i] = -1, values[i] = 0;
    __syncthreads();
  }
  /// False if the counter has no place here.
  __device__ bool Takes(int counter, Counter value) {
    // Neighbours stay neighbours, so that a row's counters are flushed in one access.
    constexpr unsigned kRun = KeyPolicy::kAdjacentCounters;
    const int slot =
        (counter / kRun * 0x9e3779b1U >> (32 - BitsIn(kSize / kRun))) * kRun + counter % kRun;
    int tag = static_cast<volatile int&>(tags[slot]);
    if (tag < 0) tag = atomicCAS(&tags[slot], -1, counter);
    if (tag >= 0 && tag != counter) return false;
    Operation::InBlock(&values[slot], value);
    return true;
  }
  __device__ void Flush(Counter* counters) {
    __syncthreads();
    for (int i = threadIdx.x; i < kSize; i += blockDim.x) {
      if (tags[i] >= 0) Operation::InMemory(counters + tags[i], values[i]);
    }
  }
  static __device__ constexpr int BitsIn(int size) { return size > 1 ? 1 + BitsIn(size / 2) : 0; }

  int tags[kSize];
  Counter values[kSize];
};

/// Calls `visit(cells, values)` on this thread's elements, whose values are `read(i, row)`, kLoads
/// at a time. Cells past the end are -1.
template <class Read, class Visitor>
__device__ void ForEachBatch(const KeyedElements& elements, const Divider& inner, const Read& read,
                             const Visitor& visit) {
  constexpr int kLoads = KeyPolicy::kLoads;
  const int64_t size = elements.rows * elements.inner;
  for (int64_t first = int64_t{blockIdx.x} * kLoads * KeyPolicy::kThreads + threadIdx.x;
       first < size; first += int64_t{gridDim.x} * kLoads * KeyPolicy::kThreads) {
    int cells[kLoads];
    decltype(read(0, 0)) values[kLoads];
#pragma unroll
    for (int k = 0; k < kLoads; ++k) {
      const int64_t i = Least(first + k * KeyPolicy::kThreads, size - 1);
      const int64_t row = elements.inner == 1 ? i : i / inner;
      const int cell = elements.CellOf(row, i - row * elements.inner);
      cells[k] = first + k * KeyPolicy::kThreads < size ? cell : -1;
      values[k] = read(i, row);
    }
    visit(cells, values);
  }
}

int64_t BlocksFor(const KeyedElements& elements) {
  // A block should have many more elements than it has counters to flush.
  return Least<int64_t>(CeilDiv(elements.rows * elements.inner, 4 * KeyPolicy::kCachedCounters),
                        KeyPolicy::kMostBlocks);
}

template <class T, bool kOmits>
__global__ void __launch_bounds__(KeyPolicy::kThreads)
    FindPeaks(const __grid_constant__ PeaksKernel kernel, Divider inner) {
  __shared__ CounterCache<Raise> cache;
  auto* const ranks = reinterpret_cast<Counter*>(kernel.ranks);
  const KeyedElements& elements = kernel.elements;
  cache.Clear();
  ForEachBatch(
      elements, inner,
      [&](int64_t i, int64_t row) {
        const int64_t column = i - row * elements.inner;
        const uint64_t rank = kernel.RankAt<T>(row, column);
        return !kOmits || elements.Keeps<T>(row, column) ? rank : 0;
      },
      [&](auto& cells, const auto& values) {
        Counter seen[KeyPolicy::kLoads];
#pragma unroll
        for (int k = 0; k < KeyPolicy::kLoads; ++k) {
          if (cells[k] >= 0 && cache.Takes(cells[k], values[k])) cells[k] = -1;
        }
#pragma unroll
        for (int k = 0; k < KeyPolicy::kLoads; ++k)
          seen[k] = cells[k] < 0 ? ~Counter{0} : Raise::Peek(ranks + cells[k]);
#pragma unroll
        for (int k = 0; k < KeyPolicy::kLoads; ++k)
          Raise::InMemory(ranks + cells[k], values[k], seen[k]);
      });
  cache.Flush(ranks);
}

/// Adds `term_at(i, row)`, an integer, to the counter of each element's cell.
template <class Terms>
__global__ void __launch_bounds__(KeyPolicy::kThreads)
    AddWholes(const __grid_constant__ KeyedElements elements, const __grid_constant__ Terms term_at,
              Divider inner, Counter* counters) {
  __shared__ CounterCache<Increase> cache;
  cache.Clear();
  ForEachBatch(elements, inner, term_at, [&](const auto& cells, const auto& terms) {
#pragma unroll
    for (int k = 0; k < KeyPolicy::kLoads; ++k) {
      if (cells[k] >= 0 && terms[k] != 0 && !cache.Takes(cells[k], terms[k]))
        Increase::InMemory(counters + cells[k], terms[k]);
    }
  });
  cache.Flush(counters);
}

struct Ones {
  __device__ Counter operator()(int64_t, int64_t) const { return 1; }
};

/// The elements that are kept, or with `kCounts` a 1 for each.
template <class T, bool kCounts>
struct KeptWholes {
  __device__ Counter operator()(int64_t i, int64_t row) const {
    Counter term = 1;
    if constexpr (!kCounts) term = static_cast<Counter>(elements.At<T>(i));
    return elements.Keeps<T>(row, i - row * elements.inner) ? term : 0;
  }
  KeyedElements elements;
};

template <class Terms>
void AddUpWholes(const Stream& stream, const KeyedElements& elements, const Terms& terms,
                 void* totals) {
  Clear(stream, static_cast<Counter*>(totals), elements.cells);
  Queue(stream, AddWholes<Terms>, BlocksFor(elements), KeyPolicy::kThreads, elements, terms,
        Divider(elements.inner), static_cast<Counter*>(totals));
}

struct FillEmpties {
  __device__ void operator()(int64_t cell) const {
    results.WriteWhole(cell, static_cast<const uint64_t*>(results.out)[cell]);
  }
  TotalResults results;
};

/// Of a term of `T`. A product of floats is rounded as a float would be.
template <class T>
constexpr int kDigits = sizeof(T) == 8 ? 53 : 24;
constexpr int kNotFinite = 2047;  // The exponent.

/// A subnormal has the exponent of the smallest normal number, and only a zero has 0.
__device__ int ExponentOf(double term) {
  return term == 0 ? 0 : Greatest(__double2hiint(term) >> 20 & kNotFinite, 1);
}

/// The terms' biased exponents, leaving out zeros and what is not finite.
struct Exponents {
  SHEAF_SHARED Exponents operator+(const Exponents& b) const {
    return {Greatest(highest, b.highest), Least(lowest, b.lowest), not_finite | b.not_finite};
  }
  int highest = 0, lowest = kNotFinite, not_finite = 0;
};

/// Planes 0 and 1 count the terms that are not finite, upwards and downwards; NaN is in both. The
/// limbs follow, the highest first.
struct Limbs {
  __device__ int count() const {
    return Greatest(exponents->highest - exponents->lowest + digits - 1, 0) / bits + 1;
  }

  int bits;  ///< So few that no counter can overflow.
  int digits;
  int cells;
  Exponents* exponents;
  Counter* counters;
};

/// The terms of a kernel without weights need no row or column.
template <class T>
struct PlainTerms {
  __device__ double operator()(int64_t i) const { return static_cast<Widened<T>>(x[i]); }
  const T* x;
};

template <class T>
struct AnyTerms {
  __device__ double operator()(int64_t i) const {
    const int64_t row = i / inner;
    const int64_t column = i - row * inner.divisor();
    const double term = kernel.TermAt<T>(row, column);
    return !kernel.elements.omission.any() || kernel.elements.Keeps<T>(row, column) ? term : 0;
  }
  TotalsKernel kernel;
  Divider inner;
};

/// Those of two vectors that lie as the elements do.
struct ProductTerms {
  __device__ double operator()(int64_t i) const { return double(x[i]) * weights[i]; }
  const float *x, *weights;
};

template <class Terms>
struct FindExponents {
  using Total = Exponents;

  __device__ double Read(int64_t i) const { return terms(i); }
  __device__ Total Of(int64_t, double term) const {
    const int exponent = ExponentOf(term);
    if (exponent == 0 || exponent == kNotFinite) return {0, kNotFinite, exponent};
    return {exponent, exponent, 0};
  }
  __device__ void Conclude(const Total& all) const { *out = all; }

  Terms terms;
  Exponents* out;
};

struct ClearLimbs {
  __device__ void operator()(int64_t cell) const {
    for (int plane = limbs.exponents->not_finite ? 0 : 2; plane < 2 + limbs.count(); ++plane)
      limbs.counters[plane * limbs.cells + cell] = 0;
  }
  Limbs limbs;
};

template <class T, class Terms>
__global__ void __launch_bounds__(KeyPolicy::kThreads)
    AddToLimbs(const __grid_constant__ KeyedElements elements,
               const __grid_constant__ Terms term_at, Divider inner, Limbs limbs) {
  __shared__ CounterCache<Increase> cache;
  const int highest = limbs.exponents->highest;
  const auto add = [&](int plane, int cell, int64_t value) {
    const int counter = plane * limbs.cells + cell;
    if (!cache.Takes(counter, value)) Increase::InMemory(limbs.counters + counter, value);
  };
  const auto add_term = [&](int cell, double term) {
    const int exponent = ExponentOf(term);
    if (cell < 0 || exponent == 0) return;
    if (exponent == kNotFinite) {
      if (!(term < 0)) add(0, cell, 1);
      if (!(term > 0)) add(1, cell, 1);
      return;
    }
    constexpr uint64_t kOne = uint64_t{1} << 52, kUnit = kOne >> (kDigits<T> - 1);
    // Taking the exponent off leaves the implied 1, unless the term is subnormal.
    const uint64_t size = __double_as_longlong(fabs(term)) - (exponent - 1) * kOne;
    uint64_t digits = (size + kUnit / 2) / kUnit;
    const int64_t sign = term < 0 ? -1 : 1;
    int plane = 2, depth = highest - exponent;
    for (; depth >= limbs.bits; depth -= limbs.bits) ++plane;
#pragma unroll 1
    for (int beyond = depth + kDigits<T> - limbs.bits; digits != 0; beyond -= limbs.bits) {
      add(plane++, cell, sign * int64_t(beyond > 0 ? digits >> beyond : digits << -beyond));
      digits = beyond > 0 ? digits & ((uint64_t{1} << beyond) - 1) : 0;
    }
  };
  cache.Clear();
  ForEachBatch(
      elements, inner, [&](int64_t i, int64_t) { return term_at(i); },
      [&](const auto& cells, const auto& terms) {
#pragma unroll
        for (int k = 0; k < KeyPolicy::kLoads; ++k) add_term(cells[k], terms[k]);
      });
  cache.Flush(limbs.counters);
}

template <class T>
struct ReadLimbs {
  __device__ void operator()(int64_t cell) const {
    const auto at = [&](int plane) { return int64_t(limbs.counters[plane * limbs.cells + cell]); };
    const auto add_up = [&](int power) {
      double total = 0;
      for (int limb = limbs.count(); limb > 0; --limb)
        total += ldexp(double(at(limb + 1)), power - limb * limbs.bits);
      return total;
    };
    const int power = limbs.exponents->highest - 1022;
    double total = add_up(power);
    const bool overflows = sizeof(T) == 8 && !isfinite(total);
    if (overflows) total = add_up(power - 64);
    if (limbs.exponents->not_finite) total += (at(0) ? HUGE_VAL : 0) - (at(1) ? HUGE_VAL : 0);
    results.Write<T>(cell, total, overflows ? 0x1p64 : 1);
  }
  Limbs limbs;
  TotalResults results;
};

template <class T>
void AddUpFloats(const Stream& stream, const TotalsKernel& kernel) {
  const Device device = stream.device();
  const KeyedElements& elements = kernel.elements;
  const Operand& weights = kernel.weights;
  const Divider inner(elements.inner);
  const int bits = 62 - BitsFor(elements.rows);
  const int spread = sizeof(T) == 8 ? kNotFinite : (128 + 149) * (weights.data ? 2 : 1);
  const Scratch<Counter> counters(device, (3 + (spread + kDigits<T>) / bits) * elements.cells);
  const Scratch<Exponents> exponents(device, 1);
  const Limbs limbs{bits, kDigits<T>, static_cast<int>(elements.cells), exponents.data(),
                    counters.data()};
  const auto add = [&]<class Terms>(const Terms& terms) {
    TallyOnCuda(device, elements.rows * elements.inner,
                FindExponents<Terms>{terms, exponents.data()});
    Loop(stream, elements.cells, ClearLimbs{limbs});
    Queue(stream, AddToLimbs<T, Terms>, BlocksFor(elements), KeyPolicy::kThreads, elements, terms,
          inner, limbs);
    Loop(stream, elements.cells, ReadLimbs<T>{limbs, kernel.results});
  };
  const auto* const x = static_cast<const T*>(elements.x);
  const bool keeps_all = !elements.omission.any();
  if (keeps_all && !weights.data) return add(PlainTerms<T>{x});
  if constexpr (std::is_same_v<T, float>) {
    if (keeps_all && weights.row_stride == elements.inner &&
        (weights.per_column || elements.inner == 1))
      return add(ProductTerms{x, static_cast<const float*>(weights.data)});
  }
  add(AnyTerms<T>{kernel, inner});
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const PeaksKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const KeyedElements& elements = kernel.elements;
  Clear(stream, kernel.ranks, elements.cells);
  VisitType(elements.dtype, [&]<class T>(T) {
    Queue(stream, elements.omission.any() ? FindPeaks<T, true> : FindPeaks<T, false>,
          BlocksFor(elements), KeyPolicy::kThreads, kernel, Divider(elements.inner));
  });
}

void RunOnCuda(Device device, const TotalsKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const KeyedElements& elements = kernel.elements;
  VisitType(elements.dtype, [&]<class T>(T) {
    if constexpr (kIsWhole<T>) {
      AddUpWholes(stream, elements, KeptWholes<T, false>{elements}, kernel.results.out);
      if (kernel.results.lengths.data) Loop(stream, elements.cells, FillEmpties{kernel.results});
    } else {
      AddUpFloats<T>(stream, kernel);
    }
  });
}

void RunOnCuda(Device device, const CountsKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const KeyedElements& elements = kernel.elements;
  if (!elements.omission.any()) return AddUpWholes(stream, elements, Ones(), kernel.counts);
  VisitType(elements.dtype, [&]<class T>(T) {
    AddUpWholes(stream, elements, KeptWholes<T, true>{elements}, kernel.counts);
  });
}

template void LoopOnCuda(Device, const PeakResultsKernel&);

}  // namespace sheaf::detail
