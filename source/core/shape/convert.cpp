#include "sheaf/core/shape/convert.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

XTensor Clone(const XTensor& x) {
  CheckDefined("Clone", x);
  return Record("Clone", CopyTo(x, x.device()), {x}, {}, PassOn, kRecorded);
}

XTensor To(const XTensor& x, Device device) {
  CheckDefined("To", x);
  if (x.device() == device) return x;
  return Record(
      "To", CopyTo(x, device), {x}, {},
      [home = x.device()](const Step& step) { return To(step.grad, home); }, kRecorded);
}

XTensor Cast(const XTensor& x, DataType dtype) {
  CheckDefined("Cast", x);
  if (x.dtype() == dtype) return x;
  const Profiled profiled("Cast");
  Stash* const stash = Stash::Current();
  XTensor y = stash && stash->IsUnread(x) ? stash->Unread(x.shape(), dtype) : Converted(x, dtype);
  if (!IsFloat(dtype)) return y;
  return Record(
      "Cast", y, {x}, {},
      [before = x.dtype()](const Step& step) { return Cast(step.grad, before); }, kRecorded);
}

}  // namespace sheaf
