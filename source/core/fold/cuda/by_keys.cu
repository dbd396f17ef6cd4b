// Integer atomics, whose order does not matter. A peak is the maximum of ranks. A total is exact:
// it is a fixed-point number of as many *limbs* as the terms' exponents need, with a plane of
// counters for each limb. Most terms fall within one limb.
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
    const int slot = counter * 0x9e3779b1U >> (32 - BitsIn(kSize));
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

template <bool kOmits>
__global__ void __launch_bounds__(KeyPolicy::kThreads)
    FindPeaks(const __grid_constant__ PeaksKernel kernel, Divider inner) {
  __shared__ CounterCache<Raise> cache;
  auto* const ranks = reinterpret_cast<Counter*>(kernel.ranks);
  const KeyedElements& elements = kernel.elements;
  cache.Clear();
  ForEachBatch(
      elements, inner,
      [&](int64_t i, int64_t row) {
        const uint64_t rank = kernel.RankOf(elements.x[i], row);
        return !kOmits || elements.Keeps(row, i - row * elements.inner) ? rank : 0;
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

constexpr int kDigits = 24;       // Of a term, which for a product is rounded as a float would be.
constexpr int kNotFinite = 2047;  // The exponent.

__device__ int ExponentOf(double term) { return __double2hiint(term) >> 20 & kNotFinite; }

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
    return Greatest(exponents->highest - exponents->lowest + kDigits - 1, 0) / bits + 1;
  }

  int bits;  ///< So few that no counter can overflow.
  int cells;
  Exponents* exponents;
  Counter* counters;
};

/// The terms of a kernel without weights need no row or column.
struct PlainTerms {
  __device__ double operator()(int64_t i) const { return x[i]; }
  const float* x;
};

struct AnyTerms {
  __device__ double operator()(int64_t i) const {
    const int64_t row = i / inner;
    const int64_t column = i - row * inner.divisor();
    const double term = kernel.TermAt(row, column);
    return !kernel.elements.omission.any() || kernel.elements.Keeps(row, column) ? term : 0;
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

template <class Terms>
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
    constexpr int64_t kOne = int64_t{1} << 52, kUnit = kOne >> (kDigits - 1);
    const int64_t digits = ((__double_as_longlong(term) & (kOne - 1)) + kOne + kUnit / 2) / kUnit;
    const int64_t sign = term < 0 ? -1 : 1;
    int plane = 2, depth = highest - exponent;
    for (; depth >= limbs.bits; depth -= limbs.bits) ++plane;
    const int beyond = depth + kDigits - limbs.bits;
    add(plane, cell, sign * (beyond > 0 ? digits >> beyond : digits << -beyond));
    const int64_t rest = beyond > 0 ? digits & ((1 << beyond) - 1) : 0;
    if (rest != 0) add(plane + 1, cell, sign * (rest << (limbs.bits - beyond)));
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

struct ReadLimbs {
  __device__ void operator()(int64_t cell) const {
    const auto at = [&](int plane) { return int64_t(limbs.counters[plane * limbs.cells + cell]); };
    double total = 0;
    for (int limb = limbs.count(); limb > 0; --limb)
      total += ldexp(double(at(limb + 1)), limbs.exponents->highest - 1022 - limb * limbs.bits);
    if (limbs.exponents->not_finite) total += (at(0) ? HUGE_VAL : 0) - (at(1) ? HUGE_VAL : 0);
    totals[cell] = total;
  }
  Limbs limbs;
  double* totals;
};

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const PeaksKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  Check(cudaMemsetAsync(kernel.ranks, 0, kernel.elements.cells * sizeof(Counter), stream),
        "clearing memory");
  Queue(stream, kernel.elements.omission.any() ? FindPeaks<true> : FindPeaks<false>,
        BlocksFor(kernel.elements), KeyPolicy::kThreads, kernel, Divider(kernel.elements.inner));
}

void RunOnCuda(Device device, const TotalsKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const KeyedElements& elements = kernel.elements;
  const Divider inner(elements.inner);
  const int bits = 62 - BitsFor(elements.rows);
  constexpr int kFloatExponents = 128 + 149;
  const int spread = kFloatExponents * (kernel.weights.data ? 2 : kernel.counts ? 0 : 1);
  const Scratch<Counter> counters(device, (3 + (spread + kDigits) / bits) * elements.cells);
  const Scratch<Exponents> exponents(device, 1);
  const Limbs limbs{bits, static_cast<int>(elements.cells), exponents.data(), counters.data()};
  const auto add = [&]<class Terms>(const Terms& terms) {
    TallyOnCuda(device, elements.x ? elements.rows * elements.inner : 1,
                FindExponents<Terms>{terms, exponents.data()});
    Loop(stream, elements.cells, ClearLimbs{limbs});
    Queue(stream, AddToLimbs<Terms>, BlocksFor(elements), KeyPolicy::kThreads, elements, terms,
          inner, limbs);
  };
  const Operand& weights = kernel.weights;
  const bool keeps_all = !elements.omission.any();
  if (keeps_all && !kernel.counts && !weights.data) {
    add(PlainTerms{elements.x});
  } else if (keeps_all && weights.data && weights.row_stride == elements.inner) {
    add(ProductTerms{elements.x, static_cast<const float*>(weights.data)});
  } else {
    add(AnyTerms{kernel, inner});
  }
  Loop(stream, elements.cells, ReadLimbs{limbs, kernel.totals});
}

template void LoopOnCuda(Device, const KeyedResultsKernel&);

}  // namespace sheaf::detail
