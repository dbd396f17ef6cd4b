// Folds anything, a number at a time, where the CPU has no vectors that Sheaf is built for.
// tasks.inc includes this inside the namespace of that target.

template <class J, class T = typename J::T>
HWY_NOINLINE void FoldPlainly(const J& job, const Piece& piece, int64_t head, int64_t column,
                              int64_t columns, Planes<T> states) {
  using V = typename J::V;
  using Stored = typename J::Stored;
  const auto reducer = job.MakeReducer();
  const Layout layout = job.layout;
  const Operand weights = job.kernel.weights;
  for (int64_t c = 0; c < columns; ++c) {
    const Stored* const x = static_cast<const Stored*>(job.kernel.x) + column + c;
    typename J::State state = reducer.Start();
    typename J::State total = state;
    for (int64_t member = piece.begin; member < piece.end; ++member) {
      const int64_t row = layout.RowOf(member);
      Item<V> item{x[row * job.layout.inner], 0, member - piece.begin};
      if constexpr (IsWeighted(J::kFold)) {
        item.weight = static_cast<const Stored*>(weights.data)[weights.Offset(
            piece.bag, weights.by_member ? member : row, head, column + c)];
      }
      state = J::Add(reducer, state, item, job.has_mask(), [&]() SHEAF_IN_LANES {
        return V(*job.kernel.omission.MaskAt(piece.bag, row, column + c));
      });
      // Summing each group apart is more accurate.
      if (J::kPlainFields > 1 || (member + 1 - piece.begin) % Policy::kGroupRows != 0) continue;
      total = reducer.Merge(total, state);
      state = reducer.Start();
    }
    J::StoreState(J::kPlainFields > 1 ? state : reducer.Merge(total, state), states + c);
  }
}
