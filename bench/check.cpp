// Compares results with the references of cases.cpp, so that a wrong result is never timed.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "cases.h"
#include "sheaf/tensor/state.h"

namespace bench {

using namespace sheaf;

void Check(const Spec& spec, const XTensor& x, const XTensor& weights, const Segments* bags,
           const XTensor& result) {
  const Case& row = CaseOf(spec.operation);
  if (!row.reference) throw std::runtime_error(NameOf(spec) + ": the case has no reference");
  const NoGrad no_grad;
  const int64_t length = bags ? 0 : spec.dim < 0 ? x.size() : x.dim(spec.dim);
  int64_t inner = 1;
  for (int dim = bags ? 1 : spec.dim + 1; dim > 0 && dim < x.order(); ++dim) inner *= x.dim(dim);
  constexpr int64_t kSamples = 3;
  for (int64_t sample = 0; sample < std::min(kSamples, result.size()); ++sample) {
    const int64_t slice = (result.size() - 1) * sample / (kSamples - 1);
    const int64_t bag = slice / inner;
    const auto read = [&](const XTensor& from) {
      if (!from.defined()) return std::vector<float>();
      if (result.size() == 1 && !bags) return from.ToVector<float>();
      const XTensor rows =
          bags ? To(bags->members(bag), x.device()) : Range(length, x.device()) + bag * length;
      return Gather(Reshape(from, {-1}), rows * inner + slice % inner).ToVector<float>();
    };
    Sample elements = {read(x), read(weights)};
    if (elements.values.empty()) continue;
    const double spread = row.is_sum ? std::sqrt(elements.values.size()) : 0;
    const double wanted = row.reference(elements);
    const auto found = Cast(detail::View(result, {}, slice), DataType::Float64).Item<double>();
    const double tolerance = row.is_exact ? 0 : 1e-5;
    if (found != wanted &&
        !(std::abs(found - wanted) <= tolerance * (std::abs(wanted) + spread + 0.1))) {
      throw std::runtime_error(NameOf(spec) + ": slice " + std::to_string(slice) + " is " +
                               std::to_string(found) + ", not " + std::to_string(wanted));
    }
  }
}

}  // namespace bench
