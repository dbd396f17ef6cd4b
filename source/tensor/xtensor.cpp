#include "sheaf/tensor/xtensor.h"

#include <utility>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/redirect.h"
#include "sheaf/tensor/state.h"
#include "sheaf/tensor/xlink.h"

namespace sheaf {

using detail::Fail;
using detail::TensorState;

const Shape& XTensor::shape() const { return TensorState::Of(*this).shape; }
DataType XTensor::dtype() const { return TensorState::Of(*this).dtype; }
Device XTensor::device() const { return TensorState::Of(*this).device; }
bool XTensor::requires_grad() const { return TensorState::Of(*this).requires_grad; }
XTensor XTensor::grad() const { return TensorState::Of(*this).grad; }
void XTensor::ClearGrad() const { TensorState::Of(*this).grad = {}; }
const XLink* XTensor::link() const { return TensorState::Of(*this).link.get(); }

void XTensor::Redirect() noexcept {
  detail::Redirection* const active = detail::Redirection::active;
  try {
    if (state_ && active != nullptr) active->Redirect(*this);
  } catch (...) {
    active->failure = std::current_exception();
  }
}

XTensor& XTensor::set_requires_grad(bool required) {
  if (required == requires_grad()) return *this;
  if (link() != nullptr) {
    Fail("set_requires_grad", "this is the result of ", link()->name(), "; Detach it instead");
  }
  detail::CheckFloat("set_requires_grad", *this);
  state_->requires_grad = required;
  return *this;
}

void* XTensor::Address(const char* operation, DataType dtype) const {
  detail::CheckDefined(operation, *this);
  if (dtype != state_->dtype) {
    Fail(operation, "asked for ", dtype, " from a tensor of ", state_->dtype, "; Cast it first");
  }
  if (detail::recorded_rule != nullptr && detail::IsTracked(*this)) {
    Fail(detail::recorded_rule, "its rule reads elements with `", operation,
         "`, so it has no second derivative; make it of recorded operations, or Detach what is "
         "constant");
  }
  return detail::DataOf(*this);
}

void XTensor::Read(const char* operation, void* values, DataType dtype, int64_t count) const {
  const void* from = Address(operation, dtype);
  const detail::Profiled profiled(operation);
  if (count != size()) Fail(operation, "shape ", shape(), " does not hold exactly one element");
  detail::CopyBytes(values, Device::Cpu(), from, device(), detail::BytesOf(*this));
}

XTensor Detach(const XTensor& x) {
  detail::CheckDefined("Detach", x);
  return detail::View(x, x.shape());
}

XTensor Wrap(void* data, const Shape& shape, Device device, DataType dtype,
             std::shared_ptr<void> owner) {
  if (shape.size() > 0 && (data == nullptr || !detail::BackendOf(device).Reaches(data))) {
    Fail("Wrap", "the address ", data, " is not memory on ", device);
  }
  if (reinterpret_cast<uintptr_t>(data) % detail::SizeOf(dtype) != 0) {
    Fail("Wrap", "the address ", data, " is not aligned for ", dtype);
  }
  return TensorState::Make(shape, dtype, device,
                           std::make_shared<detail::Storage>(device, std::move(owner)), data);
}

namespace detail {

constinit std::atomic<int> redirections = 0;

XTensor TensorState::Make(const Shape& shape, DataType dtype, Device device,
                          std::shared_ptr<Storage> storage, void* data) {
  XTensor x;
  x.state_ = std::make_shared<TensorState>();
  TensorState& state = *x.state_;
  state.shape = shape;
  state.dtype = dtype;
  state.device = device;
  if (!storage) {
    storage = std::make_shared<Storage>(device, shape.size() * SizeOf(dtype));
    data = storage->data();
  }
  state.storage = std::move(storage);
  state.data = data;
  return x;
}

XTensor View(const XTensor& x, const Shape& shape, int64_t first) {
  const TensorState& state = TensorState::Of(x);
  XTensor view = TensorState::Make(shape, state.dtype, state.device, state.storage,
                                   static_cast<char*>(state.data) + first * SizeOf(state.dtype));
  TensorState::Of(view).copied_by = state.copied_by;
  TensorState::Of(view).lent_to = state.lent_to;
  return view;
}

XTensor CopyTo(const XTensor& x, Device device) {
  XTensor copy = Empty(x.shape(), x.dtype(), device);
  CopyElements(copy, x);
  return copy;
}

void CopyElements(const XTensor& to, const XTensor& from) {
  CopyBytes(DataToChange(to), to.device(), DataOf(from), from.device(), BytesOf(from));
  // The user's memory may be pinned, and a GPU would then read it later.
  if (!from.device().is_cuda() && TensorState::Of(from).storage->is_borrowed())
    BackendOf(to.device()).Synchronize(false);
}

void CheckPointee(size_t bytes, bool is_float, DataType dtype) {
  if (std::cmp_equal(bytes, SizeOf(dtype)) && is_float == (IsFloat(dtype) && !IsHalf(dtype)))
    return;
  Fail("Wrap", "the pointer is to ", 8 * bytes, "-bit ", is_float ? "floats" : "integers", ", not ",
       dtype, "; wrap them in their own type, and then Cast");
}

XTensor ReadOnly(XTensor wrapped) {
  TensorState::Of(wrapped).storage->MarkReadOnly();
  return wrapped;
}

void RefuseWrite(const char* operation, const XTensor& x) {
  Fail(operation, "a tensor of shape ", x.shape(),
       " wraps const memory, which is never written; Clone it first");
}

void RefuseNumber(const std::string& value, size_t position, DataType dtype) {
  Fail("FromVector", "the value ", value, " at position ", position, " does not fit ", dtype);
}

XTensor FromHost(const void* values, size_t count, DataType dtype, const Shape& shape,
                 Device device) {
  if (std::cmp_not_equal(count, shape.size())) {
    Fail("FromVector", count, " values do not fill shape ", shape, ", which holds ", shape.size());
  }
  const Profiled profiled("FromVector");
  XTensor x = Empty(shape, dtype, device);
  CopyBytes(DataOf(x), device, values, Device::Cpu(), BytesOf(x));
  return x;
}

}  // namespace detail
}  // namespace sheaf
