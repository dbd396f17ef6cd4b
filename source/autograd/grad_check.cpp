#include "sheaf/autograd/grad_check.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "sheaf/autograd/xnet.h"
#include "sheaf/core/random/random.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr const char* kGradCheck = "GradCheck";

void CheckPrecise(const XTensor& x, const char* role) {
  if (x.dtype() != DataType::Float64) {
    Fail(kGradCheck, "finite differences need Float64, but ", role, " is ", x.dtype());
  }
}

struct Rise {
  double value = 0;
  double rounding = 0;  ///< How much of it the rounding of the results could account for.
};

/// The change from `below` to `above`, weighted by the seed. Elements that stay as they are do not
/// count, even if they are not finite, like the result for an empty bag.
Rise RiseOf(const std::vector<double>& above, const std::vector<double>& below,
            const std::vector<double>& seed) {
  Rise rise;
  for (size_t i = 0; i < seed.size(); ++i) {
    const bool same = above[i] == below[i] || (std::isnan(above[i]) && std::isnan(below[i]));
    if (same) continue;
    rise.value += seed[i] * (above[i] - below[i]);
    rise.rounding += 0x1p-50 * std::abs(seed[i] * above[i]);
  }
  return rise;
}

/// The elements to check. Half of a sample is drawn from those with a gradient, which can be rare.
std::vector<int64_t> Sample(const std::vector<double>& grad, int64_t samples,
                            Generator& generator) {
  std::vector<int64_t> chosen;
  const bool all = std::ssize(grad) <= samples;
  for (int64_t i = 0; i < std::ssize(grad); ++i) {
    if (all || grad[i] != 0) chosen.push_back(i);
  }
  if (all) return chosen;
  std::shuffle(chosen.begin(), chosen.end(), generator);
  chosen.resize(std::min(std::ssize(chosen), samples / 2));
  while (std::ssize(chosen) < samples)
    chosen.push_back(static_cast<int64_t>(generator() % grad.size()));
  return chosen;
}

using Function = std::function<XTensor(const std::vector<XTensor>&)>;

std::vector<XTensor> Tracked(std::vector<XTensor> tensors) {
  std::erase_if(tensors, std::not_fn(&XTensor::requires_grad));
  return tensors;
}

/// The gradients of `function`, end to end, as a function of its inputs and then of the seed.
Function GradientsOf(const Function& function) {
  return [&function](const std::vector<XTensor>& given) {
    const std::vector<XTensor> inputs(given.begin(), given.end() - 1);
    std::vector<XTensor> all =
        Gradients(function(inputs), Tracked(inputs), {.create_graph = true, .seed = given.back()});
    for (XTensor& grad : all) grad = To(Reshape(grad, {grad.size()}), given.back().device());
    return Concatenate(all);
  };
}

}  // namespace

GradCheckResult GradCheck(const Function& function, const std::vector<XTensor>& inputs,
                          const GradCheckOptions& options) {
  if (!(options.step > 0 && options.tolerance >= 0 && options.samples > 0)) {
    Fail(kGradCheck, "step ", options.step, ", tolerance ", options.tolerance, " and samples ",
         options.samples, " must be positive");
  }
  if (options.order < 1) Fail(kGradCheck, "the order ", options.order, " must be positive");
  std::vector<XTensor> copies;
  for (const XTensor& input : inputs) {
    CheckDefined(kGradCheck, input);
    if (input.requires_grad()) CheckPrecise(input, "an input");
    copies.push_back(Detach(input).set_requires_grad(input.requires_grad()));
  }
  if (std::none_of(copies.begin(), copies.end(), std::mem_fn(&XTensor::requires_grad))) {
    Fail(kGradCheck, "none of the ", inputs.size(), " inputs requires a gradient");
  }
  const XTensor result = function(copies);
  CheckPrecise(result, "the result");
  Generator generator(0);
  XTensor seed = Normal(result.shape(), generator, result.device(), result.dtype());
  const std::vector<double> seed_values = seed.ToVector<double>();
  std::vector<XTensor> found;
  if (result.requires_grad())
    found = Gradients(result, Tracked(copies), {.keep_graph = true, .seed = seed});

  for (size_t k = 0, tracked = 0; k < copies.size(); ++k) {
    const XTensor input = copies[k];
    if (!input.requires_grad()) continue;
    const std::vector<double> grad =
        found.empty() ? std::vector<double>(input.size()) : found[tracked++].ToVector<double>();
    std::vector<double> values = input.ToVector<double>();
    for (const int64_t i : Sample(grad, options.samples, generator)) {
      const double middle = values[i];
      const double step = options.step * std::max(1.0, std::abs(middle));
      const auto result_at = [&](double value) {
        values[i] = value;
        // The function may take gradients itself.
        copies[k] = FromVector(values, input.shape(), input.device()).set_requires_grad(true);
        values[i] = middle;
        return function(copies).ToVector<double>();
      };
      const Rise rise = RiseOf(result_at(middle + step), result_at(middle - step), seed_values);
      const double slope = rise.value / (2 * step);
      const double allowed =
          options.tolerance * std::max(1.0, std::abs(grad[i])) + rise.rounding / step;
      if (std::isfinite(allowed) && std::abs(slope - grad[i]) <= allowed) continue;
      std::ostringstream message;
      message << "input " << k << ", element " << i << ": Backward gives " << grad[i]
              << ", finite differences give " << slope;
      return {message.str()};
    }
    copies[k] = input;
  }
  if (options.order == 1 || found.empty()) return {};
  GradCheckOptions lower = options;
  --lower.order;
  copies.push_back(seed.set_requires_grad(true));
  const GradCheckResult next = GradCheck(GradientsOf(function), copies, lower);
  return {next ? ""
               : "in the gradients, whose seed is input " + std::to_string(inputs.size()) + ": " +
                     next.message};
}

}  // namespace sheaf
