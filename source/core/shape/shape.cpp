#include "sheaf/core/shape/shape.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/shape/reorder.h"
#include "sheaf/core/shape/sum_back.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

XTensor Reshape(const XTensor& x, const Shape& shape) {
  CheckDefined("Reshape", x);
  if (shape.size() != x.size()) {
    Fail("Reshape", "shape ", x.shape(), " has ", x.size(), " elements, but ", shape, " has ",
         shape.size());
  }
  return Record(
      "Reshape", View(x, shape), {x}, {},
      [](const Step& step) { return Reshape(step.grad, step.shape); }, kRecorded);
}

XTensor Reshape(const XTensor& x, std::initializer_list<int64_t> dims) {
  CheckDefined("Reshape", x);
  std::vector<int64_t> lengths = dims;
  const auto open = std::find(lengths.begin(), lengths.end(), -1);
  if (open != lengths.end()) {
    *open = 1;
    const bool others_known = *std::min_element(lengths.begin(), lengths.end()) > 0;
    if (!others_known || x.size() % Shape(lengths).size() != 0) {
      Fail("Reshape", "no single length for -1 makes ", Listed(dims), " fit shape ", x.shape());
    }
    *open = x.size() / Shape(lengths).size();
  }
  return Reshape(x, Shape(lengths));
}

XTensor Squeeze(const XTensor& x, int dim) {
  CheckDefined("Squeeze", x);
  const int at = CheckDim("Squeeze", dim, x.shape());
  if (x.dim(at) != 1)
    Fail("Squeeze", "dimension ", dim, " of shape ", x.shape(), " is not of length 1");
  std::vector<int64_t> dims(x.shape().begin(), x.shape().end());
  dims.erase(dims.begin() + at);
  return Reshape(x, dims);
}

XTensor Unsqueeze(const XTensor& x, int dim) {
  CheckDefined("Unsqueeze", x);
  if (dim < -x.order() - 1 || dim > x.order()) {
    Fail("Unsqueeze", "dimension ", dim, " cannot be added to shape ", x.shape());
  }
  std::vector<int64_t> dims(x.shape().begin(), x.shape().end());
  dims.insert(dims.begin() + (dim < 0 ? dim + x.order() + 1 : dim), 1);
  return Reshape(x, dims);
}

XTensor Reshape(XTensor&& x, const Shape& shape) {
  const XTensor whole = std::move(x);
  return Reshape(whole, shape);
}

XTensor Reshape(XTensor&& x, std::initializer_list<int64_t> dims) {
  const XTensor whole = std::move(x);
  return Reshape(whole, dims);
}

XTensor Squeeze(XTensor&& x, int dim) {
  const XTensor whole = std::move(x);
  return Squeeze(whole, dim);
}

XTensor Unsqueeze(XTensor&& x, int dim) {
  const XTensor whole = std::move(x);
  return Unsqueeze(whole, dim);
}

XTensor detail::Reorder(const XTensor& x, const std::vector<int>& order) {
  Stash* const stash = Stash::Current();
  const auto unread = [&] {
    std::vector<int64_t> lengths(order.size());
    std::ranges::transform(order, lengths.begin(), [&](int dim) { return x.dim(dim); });
    return stash->Unread(lengths, x.dtype());
  };
  return Record(
      "Permute", stash && stash->IsUnread(x) ? unread() : Permuted(x, order), {x}, {},
      [order](const Step& step) { return Reorder(step.grad, InverseOrder(order)); }, kRecorded);
}

XTensor Permute(const XTensor& x, const std::vector<int>& order) {
  CheckDefined("Permute", x);
  std::vector<int> dims = order;
  unsigned seen = 0;
  for (int& dim : dims) {
    dim = CheckDim("Permute", dim, x.shape());
    seen |= 1U << dim;
  }
  if (std::ssize(dims) != x.order() || seen != (1U << x.order()) - 1) {
    Fail("Permute", Listed(order), " does not name each dimension of shape ", x.shape(), " once");
  }
  return CopiedBy("Permute", Reorder(x, dims));
}

XTensor Transpose(const XTensor& x, int dim_a, int dim_b) {
  CheckDefined("Transpose", x);
  std::vector<int> order(x.order());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[CheckDim("Transpose", dim_a, x.shape())],
            order[CheckDim("Transpose", dim_b, x.shape())]);
  return CopiedBy("Transpose", Reorder(x, order));
}

XTensor BroadcastTo(const XTensor& x, const Shape& shape) {
  constexpr const char* kName = "BroadcastTo";
  CheckDefined(kName, x);
  if (BroadcastShape(x.shape(), shape) != shape) {
    Fail(kName, "shape ", x.shape(), " does not broadcast to ", shape);
  }
  const XTensor y = Broadcast(x, shape);
  return Record(
      kName, CopiedBy(kName, y.size() == x.size() ? CopyTo(y, y.device()) : y), {x}, {},
      [](const Step& step) { return SumBack(step.grad, step.shape); }, kRecorded);
}

XTensor detail::SumBack(const XTensor& grad, const Shape& shape) {
  if (grad.shape() == shape) return grad;
  return Record(
      "Gradient", SumTo(grad, shape), {grad}, {},
      [](const Step& step) { return BroadcastTo(step.grad, step.shape); }, kRecorded);
}

}  // namespace sheaf
