// The walk, which is the one traversal of this family. It goes through the members of each bag, and
// reads each one's row, the *other*, beside the bag's *own*. It gives sums for each column of a
// bag, or a dot product for each member and head, or both.
#pragma once

#include <cstdint>
#include <type_traits>

#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// What a walk gives; passes.inc has the terms. `z` is LeakyRectify(other + own).
enum class WalkPass {
  Sums,           ///< Sums of weight * other.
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

  /// The first piece of a bag adds the bias.
  SHEAF_SHARED bool AddsBias(const Piece& piece) const {
    return bias != nullptr && piece.begin == layout.offsets[piece.bag];
  }

  WalkPass pass;
  DataType dtype;
  Layout layout;
  int64_t heads, width;
  int64_t other_rows;     ///< How many rows `others` has.
  const int64_t* places;  ///< Or null.
  const void *others, *own;
  const void *weights, *vector;  ///< Null for ones.
  const void* bias;              ///< Or null.
  double slope;
  double scale;  ///< Of all the results, but for the bias.
  bool hides_loops;
  void *sums, *second_sums, *dots;
};

void RunOnCpu(const WalkKernel& kernel);
void RunOnCuda(Device device, const WalkKernel& kernel);

}  // namespace sheaf::detail
