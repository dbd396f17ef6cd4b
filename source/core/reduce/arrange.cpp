#include "sheaf/core/reduce/arrange.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/reorder.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

void CheckOptions(const char* name, const ReduceOptions& options, unsigned honours) {
  const auto check = [&](bool given, Honours option, const char* option_name) {
    if (given && !(honours & option)) Fail(name, "does not take the option `", option_name, "`");
  };
  check(options.empty.has_value(), kEmpty, "empty");
  check(options.weights.defined(), kWeights, "weights");
  check(options.correction.has_value(), kCorrection, "correction");
  check(options.p.has_value(), kP, "p");
  check(options.method.has_value(), kMethod, "method");
  check(options.edge_weights.defined(), kEdgeWeights, "edge_weights");
}

/// `shape` with each of the dimensions `dims` set to 1, or with `keep` off left out.
Shape Collapse(const Shape& shape, unsigned dims, bool keep) {
  std::vector<int64_t> lengths;
  lengths.reserve(shape.order());
  for (int dim = 0; dim < shape.order(); ++dim) {
    if (!(dims >> dim & 1)) {
      lengths.push_back(shape[dim]);
    } else if (keep) {
      lengths.push_back(1);
    }
  }
  return lengths;
}

/// Checks the shape of weights or of a mask, and gives them the order of `x`.
XTensor Align(const char* name, const char* role, const XTensor& x, const XTensor& beside,
              unsigned reduced) {
  if (beside.order() == x.order() && BroadcastShape(x.shape(), beside.shape()) == x.shape())
    return beside;
  const Shape along = Collapse(x.shape(), ~reduced, true);
  if (beside.shape() != Shape{along.size()}) {
    Fail(name, role, " of shape ", beside.shape(), " are neither a vector of length ", along.size(),
         " nor of order ", x.order(), " and able to broadcast to ", x.shape());
  }
  return Reshape(beside, along);
}

/// The tensors that go with `x`, checked and aligned.
Sliced WithOptions(const char* name, const XTensor& x, const ReduceOptions& options,
                   unsigned reduced) {
  Sliced sliced{x, {}, {}};
  sliced.skips_nan = options.skip_nan && IsFloat(x.dtype());
  if (const XTensor& mask = options.mask; mask.defined()) {
    CheckSameDevice(name, x, mask);
    if (mask.dtype() != DataType::Bool)
      Fail(name, "the mask must be Bool, as comparisons give, not ", mask.dtype());
    sliced.mask = Align(name, "the mask's flags", x, mask, reduced);
  }
  if (!options.weights.defined()) return sliced;
  CheckFloat(name, x);
  CheckAlike(name, x, options.weights);
  sliced.weights = Align(name, "weights", x, options.weights, reduced);
  return sliced;
}

void ArrangeBags(const char* name, const Segments& segments, Sliced& sliced) {
  const std::shared_ptr<const Bags>& bags = Bags::Of(segments);
  if (bags->rows() != sliced.x.dim(0)) {
    Fail(name, "the bags are for ", bags->rows(), " rows, but shape ", sliced.x.shape(), " has ",
         sliced.x.dim(0));
  }
  sliced.slicing = InBags(sliced.x.shape(), bags, sliced.x.device());
}

void ArrangeDims(unsigned reduced, Sliced& sliced) {
  Slicing& slicing = sliced.slicing;
  const int order = sliced.x.order();
  const int count = std::popcount(reduced);
  slicing.first = count > 0 ? std::countr_zero(reduced) : 0;
  if (reduced >> slicing.first != (1U << count) - 1) {
    slicing.order.resize(order);
    std::iota(slicing.order.begin(), slicing.order.end(), 0);
    std::stable_partition(slicing.order.begin(), slicing.order.end(),
                          [&](int dim) { return !(reduced >> dim & 1); });
    sliced.x = Reorder(sliced.x, slicing.order);
    if (sliced.weights.defined()) sliced.weights = Reorder(sliced.weights, slicing.order);
    if (sliced.mask.defined()) sliced.mask = Reorder(sliced.mask, slicing.order);
    slicing.first = order - count;
  }
  slicing.end = slicing.first + count;
  slicing.input = sliced.x.shape();
  slicing.sizes = Layout::Dense(SizeBetween(slicing.input, 0, slicing.first),
                                SizeBetween(slicing.input, slicing.first, slicing.end),
                                SizeBetween(slicing.input, slicing.end, order));
}

}  // namespace

unsigned ReducedDims(const char* name, const Shape& shape, const Axes& over) {
  if (over.segments) return 1U << CheckDim(name, 0, shape);
  if (over.dim) return 1U << CheckDim(name, *over.dim, shape);
  if (!over.dims) return (1U << shape.order()) - 1;
  if (over.dims->list().empty()) Fail(name, "Dims is empty; leave it out to reduce all elements");
  unsigned reduced = 0;
  for (const int dim : over.dims->list()) {
    const unsigned bit = 1U << CheckDim(name, dim, shape);
    if (reduced & bit) Fail(name, "dimension ", dim, " is twice in ", Listed(over.dims->list()));
    reduced |= bit;
  }
  return reduced;
}

Sliced SliceUp(const char* name, const XTensor& x, const Axes& over, const ReduceOptions& options,
               unsigned honours) {
  CheckDefined(name, x);
  CheckOptions(name, options, honours);
  const unsigned reduced = ReducedDims(name, x.shape(), over);
  Sliced sliced = WithOptions(name, x, options, reduced);
  if (over.segments) {
    if (options.keep_dim) Fail(name, "keep_dim has no meaning with bags");
    ArrangeBags(name, *over.segments, sliced);
  } else {
    sliced.slicing.result = Collapse(x.shape(), reduced, static_cast<bool>(options.keep_dim));
    ArrangeDims(reduced, sliced);
  }
  return sliced;
}

Axes OnlyAxis(const char* operation, const XTensor& x) {
  CheckDefined(operation, x);
  if (x.order() < 2) return {};
  std::string all = "0";
  for (int dim = 1; dim < x.order(); ++dim) all += ", " + std::to_string(dim);
  Fail(operation, "say what to work over in shape ", x.shape(), ": -1 for each row, or Dims{", all,
       "} for all the elements together");
}

bool IsPartition(const Axes& over) {
  return !over.segments || !Bags::Of(*over.segments)->overlaps();
}

void CheckPartition(const char* name, const Axes& over) {
  if (over.segments) Bags::Of(*over.segments)->CheckPartition(name);
}

void CheckDisjoint(const char* name, const Axes& over, Device device) {
  if (IsPartition(over)) return;
  const Bags& bags = *Bags::Of(*over.segments);
  if (bags.edges() > bags.rows() || bags.TransposedOn(device)->Longest() > 1)
    Fail(name, "no row may be in two bags, or twice in one");
}

XTensor RestoreOrder(const XTensor& y, const Slicing& slicing) {
  return slicing.order.empty() ? y : Reorder(y, InverseOrder(slicing.order));
}

Sliced GatherMembers(const Sliced& in) {
  const Slicing& s = in.slicing;
  const XTensor members = s.bags->MembersOn(s.device);
  Sliced copies = in;
  copies.x = GatherRows(in.x, members);
  copies.slicing = InBags(copies.x.shape(), Bags::Of(s.bags->OfMembers(s.device)), s.device);
  if (in.mask.defined() && in.mask.dim(0) != 1) copies.mask = TakeRows(in.mask, members);
  return copies;
}

Sliced Consecutive(const Sliced& in) {
  const Slicing& s = in.slicing;
  if (!s.bags || !s.bags->is_scattered()) return in;
  Sliced copies = GatherMembers(in);
  if (in.weights.defined() && !in.by_member && in.weights.dim(0) != 1)
    copies.weights = GatherRows(in.weights, s.bags->MembersOn(s.device));
  return copies;
}

double CorrectionOf(const char* name, const ReduceOptions& options) {
  const double correction = options.correction.value_or(0);
  if (!std::isfinite(correction)) Fail(name, "the correction ", correction, " is not finite");
  return correction;
}

Number EmptyValue(const char* name, const ReduceOptions& options, DataType dtype,
                  Scalar otherwise) {
  return {name, options.empty.value_or(otherwise), dtype};
}

}  // namespace sheaf::detail
