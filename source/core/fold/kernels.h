#pragma once

#include <cstdint>
#include <type_traits>

#include "sheaf/core/fold/summary.h"
#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// The ways to fold a slice into a state. reducers.inc says what each computes.
enum class Fold {
  Sum,
  Extreme,
  ArgExtreme,
  Mean,
  Dot,
  WeightedMean,
  Moments,
  LogSumExp,
  Norm,
  Product,
  Several,
  // What a GPU falls back on for Sum, Dot and Moments; see cuda/wide.cuh.
  WideSum,
  WideDot,
  WideMoments
};

/// How many numbers a fold's state has. One that omits elements has a count after those.
SHEAF_SHARED constexpr int FieldsOf(Fold fold) {
  switch (fold) {
    case Fold::Sum:
    case Fold::Dot:
    case Fold::Extreme:
      return 1;
    case Fold::WeightedMean:
      return WeightedMeanFields::kFields;
    case Fold::Moments:
    case Fold::WideMoments:
      return MomentFields::kFields;
    case Fold::Several:
      return SeveralFields::kFields;
    default:
      return 2;
  }
}

SHEAF_SHARED constexpr bool IsWeighted(Fold fold) {
  return fold == Fold::Dot || fold == Fold::WideDot || fold == Fold::WeightedMean;
}

/// Such a state is {value, position}. The position is of the value's type, so it counts within a
/// piece. When pieces are merged it is the piece's number, and one more plane keeps the rest.
SHEAF_SHARED constexpr bool IsIndexed(Fold fold) { return fold == Fold::ArgExtreme; }

/// Whether a field is a position. Those of Several are doubles, which count from the bag's start
/// once a piece is done.
SHEAF_SHARED constexpr bool IsPosition(Fold fold, int field) {
  return fold == Fold::Several ? field == SeveralFields::kMaxAt || field == SeveralFields::kMinAt
                               : IsIndexed(fold) && field == ExtremeFields::kPosition;
}

/// The pieces of one bag that a float can number.
inline constexpr int64_t kMostPieces = 1 << 24;

SHEAF_SHARED constexpr bool GivesInt64(Fold fold) {
  return fold == Fold::Sum || fold == Fold::Product;
}

/// The type of the results, and of the saved states, of a fold of `Stored`.
template <Fold kFold, class Stored>
using Result = std::conditional_t<GivesInt64(kFold) && kIsWhole<Stored>, int64_t, Stored>;

/// The type that it is computed in. In double, the mean of equal floats is exactly that float.
template <Fold kFold, class Stored>
using Computed =
    std::conditional_t<kFold == Fold::Mean || kFold == Fold::WeightedMean ||
                           kFold == Fold::Several || (kFold == Fold::Product && !kIsWhole<Stored>),
                       double,
                       std::conditional_t<std::is_same_v<Result<kFold, Stored>, Truth>, int32_t,
                                          Widened<Result<kFold, Stored>>>>;

struct FoldOptions {
  Number empty = {};
  double correction = 0;
  double p = 2;
  double divisor = 0;     ///< WeightedMean: unless 0, it takes the place of the total weight.
  bool smallest = false;  ///< Extremes: the minimum.
  bool root = false;      ///< Moments: the deviation.
  Summary::Choice choice = {};
};

/// FoldOptions in a reducer's type.
template <class V>
struct Settings {
  V empty, correction, p, divisor;
  V flip;  ///< The bits whose flipping reverses the order, for the minimum.
  V tiny;  ///< Twice the smallest normal number of the type in which states are saved.
  bool root;
  V nan_bits;  ///< All set if NaN is left out, and otherwise none.
};

template <class T>
Settings<T> SettingsOf(const FoldOptions& options, DataType dtype, bool skips_nan) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const T reverse = std::is_integral_v<T> ? T(-1) : -T(0);
  return {options.empty.As<T>(),
          static_cast<T>(options.correction),
          static_cast<T>(options.p),
          static_cast<T>(options.divisor),
          options.smallest ? reverse : T(0),
          static_cast<T>(dtype == DataType::Float64 ? 0x1p-1021 : 0x1p-125),
          options.root,
          BitCast<T>(-Bits{skips_nan})};
}

/// Folds every slice. The order of the additions depends on the shapes alone.
struct FoldKernel {
  Fold fold;
  FoldOptions options;
  DataType dtype;
  Layout layout;
  const void* x;
  Operand weights = {};
  int64_t width = 0;       ///< Of a head of the weights.
  void* out = nullptr;     ///< `[bags, inner]`; null if only indices are wanted.
  void* states = nullptr;  ///< If wanted, `[fields, bags, inner]`: the final states.
  Indices indices = {};    ///< For an indexed fold; Several has two planes, and Mean its counts.
  Omission omission = {};
};

template <Fold kFold>
struct By {
  static constexpr Fold kValue = kFold;
};

/// Calls `visit(By<fold>(), Stored())`. Integers and Bool have only sums, products and extremes.
template <class Visitor>
void VisitFold(const FoldKernel& kernel, const Visitor& visit) {
  const auto numbers = [&](auto by) {
    VisitAmong<float, double, int32_t, int64_t, Truth>(kernel.dtype, [&](auto t) { visit(by, t); });
  };
  const auto floats = [&](auto by) { VisitFloat(kernel.dtype, [&](auto t) { visit(by, t); }); };
  switch (kernel.fold) {
    case Fold::Sum:
      return numbers(By<Fold::Sum>());
    case Fold::Extreme:
      return numbers(By<Fold::Extreme>());
    case Fold::ArgExtreme:
      return numbers(By<Fold::ArgExtreme>());
    case Fold::Mean:
      return floats(By<Fold::Mean>());
    case Fold::Dot:
      return floats(By<Fold::Dot>());
    case Fold::WeightedMean:
      return floats(By<Fold::WeightedMean>());
    case Fold::Moments:
      return floats(By<Fold::Moments>());
    case Fold::LogSumExp:
      return floats(By<Fold::LogSumExp>());
    case Fold::Norm:
      return floats(By<Fold::Norm>());
    case Fold::Product:
      return numbers(By<Fold::Product>());
    case Fold::Several:
      return VisitAmong<float>(kernel.dtype, [&](auto t) { visit(By<Fold::Several>(), t); });
    default:
      Fail("Sheaf", "this fold is not one to ask for");
  }
}

void RunOnCpu(const FoldKernel& kernel);
void RunOnCuda(Device device, const FoldKernel& kernel);

/// Gives each element its slice's value: everywhere, or with `indices` only at the slice's index
/// and 0 elsewhere. Where bags overlap it needs indices, and adds floats up.
struct SpreadKernel {
  DataType dtype;
  Layout layout;
  const void* values;
  Indices indices;
  void* out;
};

void RunOnCpu(const SpreadKernel& kernel);
void RunOnCuda(Device device, const SpreadKernel& kernel);

/// Copies floats, with `fill` where a flag is false or one of the `numbers` is NaN.
struct BlankKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      // In bits, as a branch could not be predicted.
      using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                      std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
      Bits kept = ~Bits{0};
      if (numbers) kept &= -Bits{!std::isnan(Widened<T>(numbers[i]))};
      if (flags) kept &= -Bits{flags[repeats.divisor() == 1 ? i : i / repeats]};
      out[i] = BitCast<T>(
          static_cast<Bits>((BitCast<Bits>(in[i]) & kept) | (BitCast<Bits>(fill) & ~kept)));
    }
    Divider repeats;
    const Truth* flags;
    const T *numbers, *in;
    T fill;
    T* out;
  };

  void operator()(const auto& loop) const {
    VisitAmong<float, double, Float16, BFloat16>(dtype, [&]<class T>(T) {
      loop(count, Body<T>{Divider(repeats), flags, static_cast<const T*>(numbers),
                          static_cast<const T*>(in), static_cast<T>(fill), static_cast<T*>(out)});
    });
  }

  DataType dtype;
  int64_t count, repeats;  ///< A flag is for so many elements.
  const Truth* flags;
  const void* numbers;
  const void* in;
  double fill;
  void* out;
};

}  // namespace sheaf::detail
