#include "sheaf/nn/clip.h"

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/nn/checks.h"

namespace sheaf::nn {

using namespace detail;

namespace {

std::vector<XTensor> GradientsOf(const char* name, const std::vector<XTensor>& parameters,
                                 double limit) {
  Positive(name, "the limit", limit);
  std::vector<XTensor> grads;
  for (const XTensor& x : parameters) {
    CheckDefined(name, x);
    if (x.grad().defined()) grads.push_back(x.grad());
  }
  return grads;
}

}  // namespace

XTensor ClipGradNorm(const std::vector<XTensor>& parameters, double limit) {
  const std::vector<XTensor> grads = GradientsOf("ClipGradNorm", parameters, limit);
  if (grads.empty())
    return Zeros({}, parameters.empty() ? Device::Cpu() : parameters[0].device(),
                 DataType::Float64);
  std::vector<XTensor> norms;
  norms.reserve(grads.size());
  for (const XTensor& grad : grads)
    norms.push_back(To(Cast(ReduceNorm(grad), DataType::Float64), grads[0].device()));
  XTensor norm = ReduceNorm(Stack(norms));
  const XTensor scale = Minimum(limit / norm, 1);
  for (const XTensor& grad : grads) grad *= To(Cast(scale, grad.dtype()), grad.device());
  return norm;
}

void ClipGradValue(const std::vector<XTensor>& parameters, double limit) {
  for (const XTensor& grad : GradientsOf("ClipGradValue", parameters, limit))
    Assign(grad, Clip(grad, -limit, limit));
}

}  // namespace sheaf::nn
