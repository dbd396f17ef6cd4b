// The terms of each pass of kernels.h, over lanes. Each device includes this inside its namespace.

/// What a walk holds for some columns of a bag.
template <WalkPass kPass, class V>
struct Walker {
  SHEAF_LANES Walker() : own(0), vector(1), sum(0), second_sum(0) {}

  /// Takes in a member, and returns `dot` with these columns' terms.
  SHEAF_LANES V Add(V other, V weight, V slope, V dot) {
    if constexpr (Rectifies(kPass)) {
      const V both = other + own;
      const V rise = Select(both > V(0), V(1), slope);
      if constexpr (SumsOf(kPass) > 0) sum = sum + weight * rise;
      if constexpr (SumsOf(kPass) > 1) second_sum = second_sum + weight * rise * both;
      return dot + vector * (rise * both);
    } else {
      if constexpr (SumsOf(kPass) > 0) sum = sum + weight * other;
      return dot + other * own;
    }
  }

  SHEAF_LANES V Sum(V scale, V bias) const {
    return (Rectifies(kPass) ? sum * vector : sum) * scale + bias;
  }

  V own, vector, sum, second_sum;
};
