// What one step does to some units of one bag's state. This is included after formulas.inc, inside
// the namespace of each CPU target and of the GPU. `units.Load(memory, first)` and
// `units.Store(memory, first, value)` reach those units of the vector that starts at `first`.

template <class V>
struct Gates {
  V reset, update, candidate;
};

template <class Units, class V = typename Units::V>
SHEAF_LANES Gates<V> LoadGates(const Units& units, const void* memory, int64_t first,
                               int64_t width) {
  return {units.Load(memory, first), units.Load(memory, first + width),
          units.Load(memory, first + 2 * width)};
}

template <class Units, class V>
SHEAF_LANES void StoreGates(const Units& units, void* memory, int64_t first, int64_t width,
                            const Gates<V>& gates) {
  units.Store(memory, first, gates.reset);
  units.Store(memory, first + width, gates.update);
  units.Store(memory, first + 2 * width, gates.candidate);
}

/// The state after `row`, from the input's and the state's parts of the gates.
template <class Units, class V>
SHEAF_LANES V Advance(const GruKernel& gru, const Units& units, int64_t row,
                      const Gates<V>& of_input, const Gates<V>& of_state, V state) {
  const int64_t first = row * gru.width;
  const V reset = Apply(Is<Formula::AddAndSigmoid>(), of_input.reset, of_state.reset);
  const V update = Apply(Is<Formula::AddAndSigmoid>(), of_input.update, of_state.update);
  const V candidate = Tanh(of_input.candidate + reset * of_state.candidate);
  const V next = candidate + update * (state - candidate);
  units.Store(gru.out, first, next);
  if (gru.gates == nullptr) return next;
  StoreGates(units, gru.gates, 4 * first, gru.width, Gates<V>{reset, update, candidate});
  units.Store(gru.gates, 4 * first + 3 * gru.width, of_state.candidate);
  units.Store(gru.before, first, state);
  return next;
}

/// What a step's gradient reads.
template <class V>
struct SavedStep {
  Gates<V> gates;
  V state_part, before, grad;
};

template <class Units, class V = typename Units::V>
SHEAF_LANES SavedStep<V> Recall(const GruKernel& gru, const Units& units, int64_t row) {
  const int64_t first = row * gru.width;
  return {LoadGates(units, gru.gates, 4 * first, gru.width),
          units.Load(gru.gates, 4 * first + 3 * gru.width), units.Load(gru.before, first),
          units.Load(gru.in, first)};
}

/// Gives the gradient of the state's part of the gates. `carried` comes as the gradient of the
/// state after `row` from later steps, and leaves as that of the state before it, but for the
/// gates.
template <class Units, class V>
SHEAF_LANES Gates<V> Retreat(const GruKernel& gru, const Units& units, int64_t row,
                             const SavedStep<V>& step, V& carried) {
  const Gates<V>& gates = step.gates;
  const V grad = step.grad + carried;
  const V candidate =
      Apply(Is<Formula::TanhGradient>(), grad * (V(1) - gates.update), gates.candidate);
  const V update =
      Apply(Is<Formula::SigmoidGradient>(), grad * (step.before - gates.candidate), gates.update);
  const V reset = Apply(Is<Formula::SigmoidGradient>(), candidate * step.state_part, gates.reset);
  const Gates<V> of_state{reset, update, candidate * gates.reset};
  StoreGates(units, gru.out, 3 * row * gru.width, gru.width, Gates<V>{reset, update, candidate});
  StoreGates(units, gru.state_part_grads, 3 * row * gru.width, gru.width, of_state);
  carried = grad * gates.update;
  return of_state;
}

/// A GruStepKernel's work on the `i`th of its slots, whose row in this step is `row`.
template <class Units, class V = typename Units::V>
SHEAF_LANES void TakeStep(const GruStepKernel& kernel, const Units& units, int64_t i, int64_t row) {
  const GruKernel& gru = kernel.gru;
  const int64_t width = gru.width;
  V state = units.Load(gru.states, (kernel.first + i) * width);
  if (gru.is_gradient) {
    StoreGates(units, kernel.state_parts, 3 * i * width, width,
               Retreat(gru, units, row, Recall(gru, units, row), state));
  } else {
    state = Advance(gru, units, row, LoadGates(units, gru.in, 3 * row * width, width),
                    LoadGates(units, kernel.state_parts, 3 * i * width, width), state);
  }
  units.Store(gru.states, (kernel.first + i) * width, state);
}
