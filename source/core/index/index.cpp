#include "sheaf/core/index/index.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/range.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

XTensor OneHot(const XTensor& indices, int64_t classes, DataType dtype) {
  CheckInteger("OneHot", "indices", indices);
  if (classes < 1) Fail("OneHot", "there are ", classes, " classes");
  CheckRange("OneHot", "index", indices, classes);
  std::vector<int64_t> dims(indices.shape().begin(), indices.shape().end());
  dims.push_back(classes);
  Slicing slicing;
  slicing.input = dims;
  slicing.layout = Layout::Dense(indices.size(), classes, 1);
  return Spread(Filled(indices.shape(), dtype, indices.device(), {"OneHot", 1, dtype}), slicing,
                Converted(indices, DataType::Int64));
}

XTensor Gather(const XTensor& x, const XTensor& indices) {
  CheckSameDevice("Gather", x, indices);
  CheckInteger("Gather", "indices", indices);
  CheckDim("Gather", 0, x.shape());
  CheckRange("Gather", "index", indices, x.dim(0));
  const XTensor y = CopiedBy("Gather", TakeRows(x, Converted(indices, DataType::Int64)));
  return Record("Gather", y, {x}, {indices}, [](const Step& step, Saved rows) {
    if (step.grad.size() == 0) return ZerosLike(step.grad, step.shape);
    // A sum over the bag of each row's copies has a fixed order; atomics would not.
    return SumBags(View(step.grad, WithRows(step.shape, {rows.size()})),
                   KeySplit(View(rows, {rows.size()}), step.shape[0]));
  });
}

}  // namespace sheaf
