// The walk, which is the one traversal of this family. It goes through the members of each bag, and
// reads each one's row, the *other*, beside the bag's *own*. It gives sums for each column of a
// bag, or a dot product for each member and head, or both.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "sheaf/core/kernel/wide_sum.h"
#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// What a walk gives; passes.inc has the terms. `z` is LeakyRectify(other + own).
enum class WalkPass {
  Sums,           ///< Sums of weight * other.
  Convolution,    ///< The same, with the loops, the nodes' factors and the bias.
  Dots,           ///< Dots of other * own.
  SumsAndDots,    ///< Both.
  RectifiedDots,  ///< Dots of vector * z.
  Slopes,         ///< Sums of weight * vector * the slope of z.
  SlopesAndSums   ///< The same, and second sums of weight * z.
};

SHEAF_SHARED constexpr bool HasDots(WalkPass pass) {
  using enum WalkPass;
  return pass == Dots || pass == SumsAndDots || pass == RectifiedDots;
}

SHEAF_SHARED constexpr bool Rectifies(WalkPass pass) { return pass >= WalkPass::RectifiedDots; }

/// How many sums it gives for each column.
SHEAF_SHARED constexpr int SumsOf(WalkPass pass) {
  using enum WalkPass;
  return pass == SlopesAndSums ? 2 : pass == Dots || pass == RectifiedDots ? 0 : 1;
}

/// Calls `visit` with the pass as a std::integral_constant.
template <WalkPass kFirst = WalkPass::Sums, class Visitor>
void VisitPass(WalkPass pass, const Visitor& visit) {
  if (pass == kFirst) return visit(std::integral_constant<WalkPass, kFirst>());
  if constexpr (kFirst != WalkPass::SlopesAndSums)
    VisitPass<static_cast<WalkPass>(static_cast<int>(kFirst) + 1)>(pass, visit);
}

/// `others`, `own`, `bias` and `sums` are of `dtype`, which only on a GPU may have 16 bits. The
/// other arrays have at least 32.
struct WalkKernel {
  /// A member's row of `weights` and `dots`.
  SHEAF_SHARED int64_t PlaceOf(int64_t member) const { return places ? places[member] : member; }

  /// Whether the member's dot is minus infinity, as it is a self-loop but not its bag's last
  /// member.
  SHEAF_SHARED bool Hides(int64_t bag, int64_t member, int64_t row) const {
    return hides_loops && row == bag && member + 1 < layout.offsets[bag + 1];
  }

  /// Whether a convolution leaves out a member, as a self-loop.
  SHEAF_SHARED bool Skips(int64_t bag, int64_t row) const { return hides_loops && row == bag; }

  /// A bag's first piece adds a convolution's loop and bias.
  SHEAF_SHARED bool IsFirst(const Piece& piece) const {
    return piece.slot < 0 || piece.begin == layout.offsets[piece.bag];
  }

  template <class T>
  SHEAF_SHARED static T OrOne(const void* numbers, int64_t i) {
    return numbers ? static_cast<const T*>(numbers)[i] : T{1};
  }

  /// The weight of a bag's own row, in a convolution that has one.
  template <class T>
  SHEAF_SHARED T LoopWeight(int64_t bag) const {
    return OrOne<T>(loop_weights, bag * loop_stride) * OrOne<T>(row_factors, bag);
  }

  /// A bag's `sum`; or if that is not finite and is of products, the same made again slowly.
  template <class Stored, class T>
  SHEAF_SHARED T MendedSum(T sum, int64_t bag, int64_t column) const {
    if (Rectifies(pass) || std::isfinite(sum)) return sum;
    WideSum<T> wide;
    if (pass == WalkPass::Convolution && own)
      wide.Add(At<Stored>(own, bag, column), LoopWeight<T>(bag));
    for (int64_t m = layout.offsets[bag]; m < layout.offsets[bag + 1] && !wide.is_nan(); ++m) {
      const int64_t row = layout.members[m];
      if (Skips(bag, row)) continue;
      wide.Add(At<Stored>(others, row, column),
               OrOne<T>(weights, PlaceOf(m) * heads + column / width) * OrOne<T>(row_factors, row));
    }
    return wide.Total(scale * OrOne<T>(bag_factors, bag), bias ? At<Stored>(bias, 0, column) : 0);
  }

  /// The same for the `dot` of a row and a bag.
  template <class Stored, class T>
  SHEAF_SHARED T MendedDot(T dot, int64_t row, int64_t bag, int64_t head) const {
    if (Rectifies(pass) || std::isfinite(dot)) return dot;
    WideSum<T> wide;
    for (int64_t c = head * width; c < (head + 1) * width && !wide.is_nan(); ++c)
      wide.Add(At<Stored>(others, row, c), At<Stored>(own, bag, c));
    return wide.Total(scale, 0);
  }

  template <class Stored>
  SHEAF_SHARED Widened<Stored> At(const void* rows, int64_t row, int64_t column) const {
    return static_cast<Widened<Stored>>(
        static_cast<const Stored*>(rows)[row * layout.inner + column]);
  }

  WalkPass pass;
  DataType dtype;
  Layout layout;
  int64_t heads, width;
  const int64_t* places;  ///< Or null.
  const void *others, *own;
  const void *weights, *vector;  ///< Null for ones.
  double slope;
  double scale;  ///< Of all the results, but for the bias.
  bool hides_loops;
  void *sums, *second_sums, *dots;

  // For a convolution, whose `own` is null unless it adds loops. The first three are null for ones.
  const void *row_factors, *bag_factors, *loop_weights;
  int64_t loop_stride;
  const void* bias;
};

void RunOnCpu(const WalkKernel& kernel);
void RunOnCuda(Device device, const WalkKernel& kernel);

/// Writes each node's factor in a convolution: one over its degree or over the root of that, or 0
/// for a degree of 0. Without `degrees`, they are the bags' lengths.
struct NodeFactorsKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const T degree = degrees ? degrees[i] : static_cast<T>(offsets[i + 1] - offsets[i]);
      out[i] = degree == 0 ? 0 : 1 / (takes_root ? std::sqrt(degree) : degree);
    }
    const T* degrees;
    const int64_t* offsets;
    bool takes_root;
    T* out;
  };

  void operator()(const auto& loop) const {
    VisitFloat(dtype, [&]<class T>(T) {
      loop(nodes,
           Body<T>{static_cast<const T*>(degrees), offsets, takes_root, static_cast<T*>(out)});
    });
  }

  DataType dtype;
  int64_t nodes;
  const void* degrees;
  const int64_t* offsets;
  bool takes_root;
  void* out;
};

}  // namespace sheaf::detail
