#include "sheaf/core/reduce/normalize.h"

#include <cmath>
#include <memory>

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::detail {
namespace {

/// Runs `kernel` on the rows of `x`, into a new tensor of `shape`.
XTensor OnRows(const XTensor& x, const Shape& shape, RowKernel kernel) {
  XTensor out = Empty(shape, x.dtype(), x.device());
  if (x.size() == 0) return out;
  kernel.dtype = x.dtype();
  kernel.layout = Layout::Dense(x.size() / x.dim(-1), x.dim(-1), 1);
  kernel.x = DataOf(x);
  kernel.out = DataOf(out);
  Launch(x.device(), kernel);
  return out;
}

/// The gradients of the weight and of the bias, as `[2, width]`.
XTensor ParameterGradients(const XTensor& x, const XTensor& grad, const XTensor& moments) {
  const int64_t width = x.dim(-1);
  const int64_t rows = x.size() / width;
  const int64_t piece_rows = RowPolicy::PieceRows(rows, width, x.device().is_cuda());
  const XTensor pieces =
      Empty({CeilDiv(rows, piece_rows), 2, width}, DataType::Float64, x.device());
  Launch(x.device(), NormParametersKernel{x.dtype(), rows, width, piece_rows, DataOf(x),
                                          DataOf(grad), DataOf(moments), pieces.data<double>()});
  return Converted(SumTo(pieces, {2, width}), x.dtype());
}

}  // namespace

XTensor CrossEntropyOfRows(const char* name, const XTensor& logits, const XTensor& labels,
                           bool takes_mean, const XTensor& counted) {
  const double share = takes_mean ? 1 / static_cast<double>(labels.size()) : 0.5;
  const XTensor sums = Empty({labels.size(), 2}, logits.dtype(), logits.device());
  const XTensor shares = OnRows(logits, labels.shape(),
                                {.operation = RowOperation::CrossEntropy,
                                 .kept = DataOf(sums),
                                 .labels = labels.data<int64_t>(),
                                 .share = share});
  const auto rule = [=](const Step& step, Saved x, Saved kept, Saved classes) {
    return OnRows(x, step.shape,
                  {.operation = RowOperation::CrossEntropyGradient,
                   .grad = DataOf(step.grad),
                   .kept = DataOf(kept),
                   .labels = classes.data<int64_t>(),
                   .share = share,
                   .shares_grad = takes_mean});
  };
  const auto plain = [=](Saved x) {
    const DeferChecks known_good;
    const XTensor own = counted.defined() ? Where(Unsqueeze(counted, -1), x, 0) : x;
    const XTensor each = TakeAlong(LogSoftmax(own, -1), Unsqueeze(labels, -1), -1) * -share;
    return takes_mean ? ReduceSum(each) : each;
  };
  return Record(name, takes_mean ? SumSlices(shares, OneSlice(shares.shape())) : shares, {logits},
                {logits, sums, labels}, rule, Decomposition({logits}, plain));
}

std::pair<XTensor, XTensor> MeanLossAndGradient(RowKernel kernel, const XTensor& x,
                                                const XTensor& targets) {
  const XTensor mean = Empty({}, x.dtype(), x.device());
  kernel.grad = DataOf(targets);
  kernel.kept = DataOf(mean);
  return {mean, OnRows(View(x, {x.size()}), x.shape(), kernel)};
}

XTensor NormalizeRows(const XTensor& x, const XTensor& weight, const XTensor& bias,
                      double epsilon) {
  const bool centres = bias.defined();
  XTensor moments;
  if (IsTracked(x) || IsTracked(weight))
    moments = Empty({x.size() / x.dim(-1), RowMoments<float>::kFields}, x.dtype(), x.device());
  const XTensor y = OnRows(x, x.shape(),
                           {.operation = centres ? RowOperation::LayerNorm : RowOperation::RmsNorm,
                            .kept = DataOrNull(moments),
                            .weight = DataOf(weight),
                            .bias = DataOrNull(bias),
                            .floor = std::sqrt(epsilon)});
  return Record(
      centres ? "LayerNorm" : "RmsNorm", y, {x, weight, bias},
      {x, moments, IsTracked(x) ? weight : Nothing()},
      [centres](const Step& step, Saved input, Saved kept, Saved factors) {
        // The bias's gradient comes with the weight's.
        std::vector<XTensor>& both = step.handed_on;
        if (step.input == 1)
          return View(both.emplace_back(ParameterGradients(input, step.grad, kept)), step.shape);
        if (step.input == 2)
          return both.empty() ? SumTo(step.grad, step.shape)
                              : View(both[0], step.shape, step.shape[0]);
        return OnRows(
            input, step.shape,
            {.operation = centres ? RowOperation::LayerNormGradient : RowOperation::RmsNormGradient,
             .grad = DataOf(step.grad),
             .kept = DataOf(kept),
             .weight = DataOf(factors)});
      },
      Decomposition({x, weight, bias}, [epsilon](Saved input, Saved factors, Saved shifts) {
        if (!shifts.defined())
          return input / Sqrt(ReduceMean(input * input, -1, {.keep_dim = true}) + epsilon) *
                 factors;
        // Measured from one of them, the values' mean loses no digits to their common part.
        const XTensor shifted = input - Slice(Detach(input), 0, 1, -1);
        const XTensor centred = shifted - ReduceMean(shifted, -1, {.keep_dim = true});
        const XTensor variance = ReduceMean(centred * centred, -1, {.keep_dim = true});
        return centred / Sqrt(variance + epsilon) * factors + shifts;
      }));
}

}  // namespace sheaf::detail
