#include "sheaf/nn/norms.h"

#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/sum_back.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf::nn {

using namespace detail;

namespace {

constexpr const char* kBatchNorm = "BatchNorm";

/// x * scale + shift, in one pass.
XTensor Affine(const XTensor& x, const XTensor& scale, const XTensor& shift) {
  return Record(
      kBatchNorm, Map(kBatchNorm, Formula::ScaleAndShift, {x, scale, shift}), {x, scale, shift},
      {IsTracked(scale) ? x : Nothing(), scale},
      [](const Step& step, Saved input, Saved factors) {
        if (step.input == 0) return step.grad * factors;
        return SumBack(step.input == 1 ? step.grad * input : step.grad, step.shape);
      },
      kRecorded);
}

}  // namespace

BagNorm::BagNorm(int64_t width, const BagNormOptions& options)
    : options_{Positive("BagNorm", "epsilon", options.epsilon),
               RegisterParameter("weight", Ones({Positive("BagNorm", "width", width)})),
               RegisterParameter("bias", Zeros({width}))} {
  if (options.mean_scale) options_.mean_scale = RegisterParameter("mean_scale", Ones({width}));
}

XTensor BagNorm::operator()(const XTensor& x, const Segments& bags) const {
  CheckInput("BagNorm", x, options_.weight);
  if (x.order() != 2 || x.dim(0) != bags.rows())
    Fail("BagNorm", "shape ", x.shape(), " is not a matrix of the bags' ", bags.rows(), " rows");
  return Standardize(x, bags, options_);
}

BatchNorm::BatchNorm(int64_t width, const BatchNormOptions& options)
    : options_{Positive(kBatchNorm, "epsilon", options.epsilon),
               RegisterParameter("weight", Ones({Positive(kBatchNorm, "width", width)})),
               RegisterParameter("bias", Zeros({width}))},
      momentum_(Share(kBatchNorm, "momentum", options.momentum)),
      running_mean_(RegisterBuffer("running_mean", Zeros({width}))),
      running_variance_(RegisterBuffer("running_var", Ones({width}))),
      batches_(RegisterBuffer("num_batches_tracked", Zeros({}, Device::Cpu(), DataType::Int64))) {}

XTensor BatchNorm::operator()(const XTensor& x) const {
  const int64_t width = options_.weight.size();
  CheckAlike(kBatchNorm, x, options_.weight);
  if (x.order() < 2 || x.dim(1) != width)
    Fail(kBatchNorm, "shape ", x.shape(), " is not [batch, ", width, ", ...]");
  if (!training()) return Evaluate(x);
  if (x.size() / width < 2) {
    Fail(kBatchNorm, "training needs at least two values of each feature, but the shape is ",
         x.shape(), "; to evaluate, call set_training(false)");
  }
  if (x.order() == 2) return Train(x);
  const XTensor turned = Transpose(Reshape(x, {x.dim(0), width, -1}));
  const XTensor y = Reshape(Train(Reshape(turned, {-1, width})), turned.shape());
  return Reshape(Transpose(y), x.shape());
}

XTensor BatchNorm::Train(const XTensor& rows) const {
  XTensor statistics;
  XTensor y = StandardizeOver(rows, Axes(0), options_, &statistics);
  const NoGrad no_grad;
  const auto update = [&](const XTensor& running, int plane, double factor) {
    const XTensor batch = View(statistics, running.shape(), plane * running.size());
    const XTensor kept = AtLeast32Bits(running) * (1 - momentum_);
    Assign(running, Cast(Map(kBatchNorm, Formula::ScaleAndShift, {batch, momentum_ * factor, kept}),
                         running.dtype()));
  };
  const auto count = static_cast<double>(rows.dim(0));
  update(running_mean_, 0, 1);
  update(running_variance_, 1, count / (count - 1));
  batches_ += 1;
  return y;
}

XTensor BatchNorm::Evaluate(const XTensor& x) const {
  const XTensor scale =
      AtLeast32Bits(options_.weight) / Sqrt(AtLeast32Bits(running_variance_) + options_.epsilon);
  const XTensor shift = AtLeast32Bits(options_.bias) - AtLeast32Bits(running_mean_) * scale;
  const Shape channels = WithLength(WithOrder({}, x.order()), 1, scale.size());
  return Cast(Affine(AtLeast32Bits(x), Reshape(scale, channels), Reshape(shift, channels)),
              x.dtype());
}

}  // namespace sheaf::nn
