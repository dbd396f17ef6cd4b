#include "sheaf/core/edges/at_once.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/edges/attend_kernels.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/shape/sum_back.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

using AttentionWalk = EdgeAttentionKernel::Walk;

/// `x`, or a copy of it that can be read in vectors.
XTensor Aligned(const XTensor& x) {
  return IsAligned(DataOrNull(x), 16) ? x : CopyTo(x, x.device());
}

/// Runs one walk of `kernel`, which has all but its layout and these tensors.
void RunWalk(EdgeAttentionKernel kernel, AttentionWalk walk, const Graph& graph, const Attended& in,
             const XTensor& means, const XTensor& norms) {
  const Graph walked = walk == AttentionWalk::OfSources ? graph.Reversed() : graph;
  const Attended aligned{Aligned(in.values), Aligned(in.sources), Aligned(in.targets),
                         Aligned(in.vector), Aligned(in.bias),    in.factors};
  kernel.walk = walk;
  kernel.layout = walked.LayoutFor(kernel.heads * kernel.width);
  kernel.values = DataOf(aligned.values);
  kernel.sources = DataOrNull(aligned.sources);
  kernel.targets = DataOf(aligned.targets);
  kernel.vector = DataOrNull(aligned.vector);
  kernel.bias = DataOrNull(aligned.bias);
  kernel.factors = DataOrNull(in.factors);
  if (in.factors.defined())
    kernel.places = static_cast<const int64_t*>(DataOrNull(walked.Places()));
  kernel.means = DataOrNull(means);
  kernel.norms = DataOrNull(norms);
  if constexpr (kCudaBuilt) RunOnCuda(graph.device, kernel);
}

/// The inputs are the tensors of an Attended, without the factors, and without the sources if they
/// are the values.
struct AtOnceRule {
  enum { kValues, kSources, kTargets, kVector, kBias };

  XTensor operator()(const Step& step, Saved values, Saved sources, Saved targets, Saved vector,
                     Saved factors, Saved means, Saved norms) const {
    if (step.input == kBias) return SumBack(step.grad, step.shape);
    std::vector<XTensor>& made = step.handed_on;
    if (made.empty()) {
      const auto like = [&](int input, const XTensor& x) {
        return (step.wanted >> input & 1) != 0 ? EmptyLike(x) : XTensor();
      };
      made = {like(kValues, values), like(kSources, sources), like(kTargets, targets),
              like(kVector, means)};
      const XTensor grad = Aligned(step.grad);
      const XTensor terms = Empty({means.dim(0), kernel.heads, EdgeAttentionKernel::kTerms},
                                  means.dtype(), graph.device);
      const auto walk = [&](AttentionWalk which, const XTensor& of_scores, const XTensor& other) {
        EdgeAttentionKernel back = kernel;
        back.grad = DataOf(grad);
        back.terms = DataOf(terms);
        back.score_grad = DataOrNull(of_scores);
        back.other_grad = DataOrNull(other);
        RunWalk(back, which, graph, {values, sources, targets, vector, {}, factors}, means, norms);
      };
      walk(AttentionWalk::OfTargets, made[kTargets], made[kVector]);
      if (made[kValues].defined() || made[kSources].defined())
        walk(AttentionWalk::OfSources, made[kSources], made[kValues]);
    }
    XTensor found = std::move(made[step.input]);
    return step.input == kVector ? SumTo(View(found, targets.shape()), step.shape) : found;
  }

  Graph graph;
  EdgeAttentionKernel kernel;
};

}  // namespace

bool AttendsAtOnce(const Attended& in, int64_t heads, const EdgeAttentionOptions& options) {
  const XTensor& values = in.values;
  if (!values.device().is_cuda() || IsTracked(in.factors) || values.size() == 0 ||
      in.targets.size() == 0)
    return false;
  const int64_t width = values.size() / values.dim(0) / heads;
  const int columns = EdgeAttentionKernel::ColumnsFor(SizeOf(values.dtype()));
  return width % columns == 0 && width / columns <= EdgeAttentionKernel::kMostLanes &&
         (options.score.kind == EdgeScore::Gat || in.sources.size() == values.size());
}

XTensor AttendAtOnce(const char* name, const Graph& graph, const Attended& in, int64_t heads,
                     const EdgeAttentionOptions& options,
                     const std::function<XTensor(const Attended&)>& in_steps) {
  const EdgeScoreOptions& score = options.score;
  const XTensor& values = in.values;
  const bool is_shared =
      score.kind != EdgeScore::Gat && &TensorState::Of(in.sources) == &TensorState::Of(values);
  const Attended own{values,     is_shared ? XTensor() : in.sources,
                     in.targets, AtLeast32Bits(in.vector),
                     in.bias,    in.factors};
  const Shape shape = WithLength(values.shape(), 0, graph.bags->size());
  const int64_t inner = shape.size() / shape[0];
  const XTensor out = Empty(shape, values.dtype(), graph.device);
  XTensor means;
  XTensor norms;
  if (IsTracked(values) || IsTracked(in.sources) || IsTracked(in.targets) || IsTracked(in.vector)) {
    const DataType wide = IsHalf(values.dtype()) ? DataType::Float32 : values.dtype();
    means = Empty(shape, wide, graph.device);
    norms = Empty({shape[0], heads, EdgeAttentionKernel::kNorms}, wide, graph.device);
  }
  const EdgeAttentionKernel kernel{.kind = score.kind,
                                   .dtype = values.dtype(),
                                   .heads = heads,
                                   .width = inner / heads,
                                   .loops = options.loops,
                                   .slope = SlopeOf(score),
                                   .scale = score.scale};
  EdgeAttentionKernel forward = kernel;
  forward.bias_stride = in.bias.defined() && in.bias.shape() == shape ? inner : 0;
  forward.out = DataOf(out);
  FillSaved({&means, &norms},
            [&] { RunWalk(forward, AttentionWalk::Forward, graph, own, means, norms); });
  return Record(
      name, out, {values, own.sources, own.targets, own.vector, own.bias},
      {values, own.sources, own.targets, own.vector, own.factors, means, norms},
      AtOnceRule{graph, kernel},
      Decomposition(
          {values, own.sources, own.targets, own.vector, own.bias},
          [in_steps, is_shared, factors = in.factors](Saved rows, Saved sources, Saved targets,
                                                      Saved vector, Saved bias) {
            return in_steps({rows, is_shared ? rows : sources, targets, vector, bias, factors});
          }));
}

}  // namespace sheaf::detail
