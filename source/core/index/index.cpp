#include "sheaf/core/index/index.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

XTensor OneHot(const XTensor& indices, int64_t classes, DataType dtype) {
  CheckInteger("OneHot", "indices", indices);
  if (classes < 1) Fail("OneHot", "there are ", classes, " classes");
  std::vector<int64_t> dims(indices.shape().begin(), indices.shape().end());
  dims.push_back(classes);
  Slicing slicing;
  slicing.input = dims;
  slicing.sizes = Layout::Dense(indices.size(), classes, 1);
  return Spread(Filled(indices.shape(), dtype, indices.device(), {"OneHot", 1, dtype}), slicing,
                CheckedIndices("OneHot", "index", indices, classes));
}

XTensor Gather(const XTensor& x, const XTensor& indices) {
  CheckSameDevice("Gather", x, indices);
  CheckInteger("Gather", "indices", indices);
  CheckDim("Gather", 0, x.shape());
  return CopiedBy("Gather", GatherRows(x, CheckedIndices("Gather", "index", indices, x.dim(0))));
}

}  // namespace sheaf
