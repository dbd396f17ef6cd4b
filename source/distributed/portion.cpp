#include "sheaf/distributed/portion.h"

#include "sheaf/core/fold/omit.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/distributed/agreement.h"
#include "sheaf/distributed/exchange.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf::detail {

Portion::Portion(std::ostream& out, const char* operation, const XTensor& input, const Axes& axes,
                 const Group& ranks, const ReduceOptions& given, unsigned honours)
    : name(operation), over(axes), group(ranks), options(given), empty(given.empty) {
  DescribeTensor(out, name, input, group);
  for (XTensor* weights : {&options.weights, &options.edge_weights}) {
    if (!weights->defined()) continue;
    CheckFloat(name, input);
    CheckAlike(name, input, *weights);
    out << (IsTracked(*weights) ? ", weights that need a gradient" : ", weights");
    *weights = AtLeast32Bits(*weights);
  }
  x = AtLeast32Bits(input);
  sliced = SliceUp(name, x, over, options, honours | kEmpty);
  options.empty.reset();
  options.correction.reset();
  const Slicing& s = sliced.slicing;
  if (options.mask.defined()) out << ", a mask";
  if (options.skip_nan) out << ", skip_nan";
  if (empty) out << ", " << Number(name, *empty, DataType::Float64).real << " if empty";
  out << ", and a result of shape " << s.result;
  if (s.bags) {
    out << " over bags";
  } else if (over.dim || over.dims) {
    std::vector<int> dims(s.end - s.first);
    for (int dim = s.first; dim < s.end; ++dim)
      dims[dim - s.first] = s.order.empty() ? dim : s.order[dim];
    out << " over the dimensions " << Listed(dims);
  }
}

XTensor Portion::Lengths() const {
  const Slicing& s = sliced.slicing;
  if (!s.bags) return Full({}, s.sizes.longest, x.device(), DataType::Int64);
  return View(sheaf::Lengths(*over.segments, x.device()),
              WithLength(WithOrder({}, s.result.order()), 0, s.result[0]));
}

XTensor Portion::IncludedCounts() const { return sliced.omits() ? CountKept(sliced) : Lengths(); }

XTensor Portion::Extreme(bool smallest) const {
  const XTensor own = (smallest ? ReduceMinOver : ReduceMaxOver)(
      x, over, {.keep_dim = options.keep_dim, .mask = options.mask, .skip_nan = options.skip_nan});
  XTensor best = Combined(own, smallest ? Reduction::Min : Reduction::Max, group);
  if (!IsTracked(own)) return best;
  // The gradient goes to the first rank that has the extreme.
  const XTensor has_it =
      LogicalAnd(LogicalOr(Equal(own, best), IsNan(own)), Greater(IncludedCounts(), 0));
  const XTensor rank = Full({}, group.rank(), x.device(), DataType::Int32);
  const XTensor first = Combined(Where(has_it, rank, group.size()), Reduction::Min, group);
  return Where(Equal(first, group.size()), best,
               Summed(name, Where(Equal(first, rank), own, -0.0), group));
}

XTensor Portion::OrEmpty(const XTensor& is_empty, const XTensor& values, Scalar otherwise) const {
  return Where(is_empty, empty.value_or(otherwise), values);
}

}  // namespace sheaf::detail
