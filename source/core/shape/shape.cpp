#include "sheaf/core/shape/shape.h"

#include <algorithm>
#include <vector>

#include "sheaf/core/reduce/reduce.h"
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

XTensor Gather(const XTensor& x, const XTensor& indices) {
  CheckSameDevice("Gather", x, indices);
  CheckInteger("Gather", "indices", indices);
  CheckDim("Gather", 0, x.shape());
  CheckRange("Gather", "index", indices, x.dim(0));
  return Record("Gather", TakeRows(x, Cast(indices, DataType::Int64)), {x}, {indices},
                [](const Step& step) {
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
