// What each step computes. This is included after formulas.inc, inside the namespace of each CPU
// target and of the GPU. `at` has a `row` and some columns of it:
//
//   at.Load(start)          those columns of the row that begins at `start`
//   at.Store(start, value)  the other way; on a GPU, also in BFloat16
//   at.Read(address)        one number for all of them
//   at.Add(sum, value)      adds to one of their sums

template <class At, class V = typename At::V>
SHEAF_LANES void RunStep(const ActivationStep& step, At& at) {
  const int64_t start = at.row * step.sums.columns;
  const V y = step.result ? at.Load(step.result + start) : V(0);
  const V grad = BeforeEpilogue(step.epilogue, at.Load(step.grad + start), y);
  at.Add(0, grad);
  if constexpr (requires { at.Store(static_cast<BFloat16*>(step.out), grad); }) {
    if (step.narrows) return at.Store(static_cast<BFloat16*>(step.out) + start, grad);
  }
  if (step.out) at.Store(static_cast<float*>(step.out) + start, grad);
}

template <class At, class V = typename At::V>
SHEAF_LANES void FindGate(const Gating& in, const At& at, V& content, V& gate) {
  const float* const row = in.both + 2 * at.row * in.columns;
  content = Apply(Is<Formula::AddAndTanh>(), at.Load(row), at.Load(in.content_bias));
  gate = Apply(Is<Formula::AddAndSigmoid>(), at.Load(row + in.columns), at.Load(in.gate_bias));
}

template <class At, class V = typename At::V>
SHEAF_LANES void AddScores(const Gating& in, const At& at, V (&scores)[Gating::kMostHeads]) {
  V content;
  V gate;
  FindGate(in, at, content, gate);
  for (int head = 0; head < Gating::kMostHeads; ++head) {
    if (head < in.heads)
      scores[head] = scores[head] + content * gate * at.Load(in.weights + head * in.columns);
  }
}

template <class At, class V = typename At::V>
SHEAF_LANES void RunStep(const GatingStep& step, At& at) {
  const Gating& in = step.gating;
  V content;
  V gate;
  FindGate(in, at, content, gate);
  V grad = 0;
  for (int head = 0; head < Gating::kMostHeads; ++head) {
    if (head >= in.heads) continue;
    const V of_score = at.Read(step.grad + at.row * in.heads + head);
    grad = grad + of_score * at.Load(in.weights + head * in.columns);
    at.Add(2 + head, of_score * (content * gate));
  }
  const V of_content = Apply(Is<Formula::TanhGradient>(), grad * gate, content);
  const V of_gate = Apply(Is<Formula::SigmoidGradient>(), grad * content, gate);
  at.Add(0, of_content);
  at.Add(1, of_gate);
  at.Store(step.out + 2 * at.row * in.columns, of_content);
  at.Store(step.out + (2 * at.row + 1) * in.columns, of_gate);
}
