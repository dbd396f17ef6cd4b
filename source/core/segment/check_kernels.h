// The bodies of the tallies that check keys, indices, offsets, lengths and bounded numbers.
#pragma once

#include <limits>

#include "sheaf/core/kernel/tally.h"
#include "sheaf/tensor/fault.h"
#include "sheaf/tensor/half.h"

namespace sheaf::detail {

#ifdef __CUDA_ARCH__
/// CUDA prints the text to the standard error at the next wait. `assert` would vanish under NDEBUG.
inline __device__ void FailAssertion(Fault::Kind kind) {
  using Kind = Fault::Kind;
  const char* const claim =
      kind == Kind::OutOfRange || kind == Kind::OutOfPaddedRange
          ? "Sheaf: a key or an index is out of range; sheaf.synchronize() names it"
      : kind == Kind::NotAShare || kind == Kind::OutOfBounds
          ? "Sheaf: a quantile or a target is out of range; sheaf.synchronize() names it"
          : "Sheaf: offsets or lengths do not fit the rows; sheaf.synchronize() says how";
  __assert_fail(claim, "sheaf/core/segment/check_kernels.h", __LINE__, "a deferred check");
}
#endif

/// Where a check says what it found: to a caller that waits for it, or else to the GPU's box.
struct FaultSink {
  SHEAF_SHARED void Give(Fault::Kind kind, int64_t a = 0, int64_t b = 0, int64_t c = 0) const {
    const Fault fault{kind, {a, b, c}, operation, role};
    if (awaited) *awaited = fault;
#ifdef __CUDA_ARCH__
    if (awaited || kind == Fault::Kind::None) return;
    if (atomicCAS(&box->state, FaultBox::Free, FaultBox::Claimed) == FaultBox::Free) {
      box->fault = fault;
      __threadfence_system();
      *static_cast<volatile int*>(&box->state) = asserts ? FaultBox::Asserted : FaultBox::Arrived;
      __threadfence_system();
    }
    if (asserts) FailAssertion(kind);
#endif
  }

  const char* operation;
  const char* role;
  Fault* awaited;
  FaultBox* box;
  bool asserts;
};

inline constexpr int64_t kNowhere = std::numeric_limits<int64_t>::max();

/// Copies integers, with `lowest` for those that are not in [lowest, limit).
template <class In, class Out>
struct RangeCheck {
  /// The lowest negative one, or else the highest, at its first position.
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const {
      if (b.position == kNowhere) return *this;
      if (position == kNowhere) return b;
      if (value == b.value) return position < b.position ? *this : b;
      return (value < b.value) == (value < 0 || b.value < 0) ? *this : b;
    }
    SHEAF_SHARED bool operator==(const Total& b) const { return position == b.position; }
    int64_t value = 0, position = kNowhere;
  };

  bool is_silent() const { return sink.awaited == nullptr; }

  SHEAF_SHARED In Read(int64_t i) const { return in[i]; }
  SHEAF_SHARED Total Of(int64_t i, int64_t value) const {
    const bool is_good =
        static_cast<uint64_t>(value) - lowest < static_cast<uint64_t>(limit) - lowest;
    out[i] = static_cast<Out>(is_good ? value : lowest);
    return is_good ? Total() : Total{value, i};
  }
  SHEAF_SHARED void Conclude(const Total& worst) const {
    using enum Fault::Kind;
    const Fault::Kind kind = lowest == 0 ? OutOfRange : OutOfPaddedRange;
    sink.Give(worst.position == kNowhere ? None : kind, worst.value, worst.position, limit);
  }

  const In* in;
  Out* out;
  int64_t limit;
  FaultSink sink;
  int64_t lowest;  ///< 0 or -1.
};

/// The same for keys of shape `[outer, length, inner]`. Each becomes its bag's place in
/// `[outer, limit, inner]`, after it has been checked, so that it cannot reach another slice's.
template <class In, class Out>
struct SliceKeysCheck : RangeCheck<In, Out> {
  using Total = typename RangeCheck<In, Out>::Total;

  SHEAF_SHARED Total Of(int64_t i, int64_t value) const {
    const bool is_good = static_cast<uint64_t>(value) < static_cast<uint64_t>(this->limit);
    const int64_t place = i / per_outer * this->limit + (is_good ? value : 0);
    this->out[i] = static_cast<Out>((place - i / inner) * inner.divisor() + i);
    return is_good ? Total() : Total{value, i};
  }

  Divider per_outer, inner;
};

/// Finds the first number that is not in [low, high]. With `out`, it copies them, and `low` for
/// those.
template <class T>
struct BoundsCheck {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const { return {Least(first_bad, b.first_bad)}; }
    int64_t first_bad = kNowhere;
  };

  SHEAF_SHARED T Read(int64_t i) const { return in[i]; }
  SHEAF_SHARED Total Of(int64_t i, T value) const {
    const bool is_good = value >= low && value <= high;
    if (out) out[i] = is_good ? value : low;
    return {is_good ? kNowhere : i};
  }
  SHEAF_SHARED void Conclude(const Total& all) const {
    if (all.first_bad == kNowhere) return sink.Give(Fault::Kind::None);
    sink.Give(kind, BitCast<int64_t>(static_cast<double>(in[all.first_bad])), all.first_bad);
  }

  const T* in;
  T* out;
  T low, high;
  Fault::Kind kind;
  FaultSink sink;
};

/// Writes the offsets of bags that are given by their offsets or by their lengths. If those are
/// bad, the last bag gets all the rows. A check that passes gives the rows and the longest length.
template <class In>
struct OffsetsCheck {
  static constexpr uint64_t kOverflow = uint64_t{1} << 63;

  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const {
      return {rows >= kOverflow - b.rows ? kOverflow : rows + b.rows, Greatest(longest, b.longest),
              Least(bad, b.bad)};
    }
    uint64_t rows = 0;
    int64_t longest = 0;
    int64_t bad = kNowhere;  ///< The first item that is.
  };

  /// Item i is for offset i, at which bag i - 1 ends.
  struct Item {
    int64_t begin, end;
  };

  SHEAF_SHARED Item Read(int64_t i) const {
    if (are_lengths) return {0, i > 0 ? in[i - 1] : 0};
    return {i > 0 ? in[i - 1] : 0, in[i]};
  }
  SHEAF_SHARED Total Of(int64_t i, const Item& item) const {
    if (!are_lengths) out[i] = item.end;
    if (item.end < item.begin || (i == 0 && item.end != 0)) return {0, 0, i};
    // What follows a negative offset is not the first fault, so it counts for nothing.
    const int64_t length = item.begin < 0 ? 0 : item.end - item.begin;
    return {static_cast<uint64_t>(length), length, kNowhere};
  }
  SHEAF_SHARED bool IsGood(const Total& all) const {
    return all.bad == kNowhere && all.rows != kOverflow &&
           (rows < 0 || all.rows == static_cast<uint64_t>(rows));
  }
  SHEAF_SHARED void Conclude(const Total& all) const {
    using Kind = Fault::Kind;
    const auto total = static_cast<int64_t>(all.rows);
    if (IsGood(all)) return sink.Give(Kind::None, total, all.longest);
    if (all.bad == kNowhere) {
      return all.rows == kOverflow ? sink.Give(Kind::Overflow, all.longest)
                                   : sink.Give(Kind::Total, total, rows);
    }
    const Item item = Read(all.bad);
    if (are_lengths) return sink.Give(Kind::NegativeLength, all.bad - 1, item.end);
    all.bad == 0 ? sink.Give(Kind::FirstOffset, item.end)
                 : sink.Give(Kind::Fall, item.begin, item.end, all.bad);
  }
  SHEAF_SHARED bool Places(const Total& all) const { return are_lengths || !IsGood(all); }
  SHEAF_SHARED void Place(int64_t i, const Item& item, const Total& /*own*/, const Total& before,
                          const Total& all) const {
    out[i] = IsGood(all) ? static_cast<int64_t>(before.rows) + item.end : i == bags ? rows : 0;
  }

  const In* in;
  int64_t* out;
  int64_t bags, rows;
  bool are_lengths;
  FaultSink sink;
};

}  // namespace sheaf::detail
