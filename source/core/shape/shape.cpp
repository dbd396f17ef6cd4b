#include "sheaf/core/shape/shape.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "sheaf/core/math/map.h"
#include "sheaf/core/reduce/fold.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/sum_to.h"
#include "sheaf/core/segment/indices.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/rearrange.h"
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
  return Record("Reshape", View(x, shape), {x}, {},
                [](const Step& step) { return View(step.grad, step.shape); });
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
  dims.insert(dim < 0 ? dims.end() + dim + 1 : dims.begin() + dim, 1);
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
  return Record(kName, CopiedBy(kName, y.size() == x.size() ? CopyTo(y, y.device()) : y), {x}, {},
                [](const Step& step) { return SumTo(step.grad, step.shape); });
}

XTensor OneHot(const XTensor& indices, int64_t classes, DataType dtype) {
  CheckInteger("OneHot", "indices", indices);
  if (classes < 1) Fail("OneHot", "there are ", classes, " classes");
  CheckRange("OneHot", "index", indices, classes);
  std::vector<int64_t> dims(indices.shape().begin(), indices.shape().end());
  dims.push_back(classes);
  Slicing slicing;
  slicing.input = dims;
  slicing.layout = Layout::Dense(indices.size(), classes, 1);
  return Spread(Ones(indices.shape(), indices.device(), dtype), slicing,
                Cast(indices, DataType::Int64));
}

XTensor Gather(const XTensor& x, const XTensor& indices) {
  CheckSameDevice("Gather", x, indices);
  CheckInteger("Gather", "indices", indices);
  CheckDim("Gather", 0, x.shape());
  CheckRange("Gather", "index", indices, x.dim(0));
  return Record("Gather", CopiedBy("Gather", TakeRows(x, Cast(indices, DataType::Int64))), {x},
                {indices}, [](const Step& step) {
                  if (step.grad.size() == 0) {
                    return Zeros(step.shape, step.grad.device(), step.grad.dtype());
                  }
                  // A sum over the bag of each row's copies has a fixed order; atomics would not.
                  const int64_t copies = step.saved(0).size();
                  return ReduceSum(View(step.grad, WithRows(step.shape, {copies})),
                                   KeySplit(View(step.saved(0), {copies}), step.shape[0]));
                });
}

}  // namespace sheaf
