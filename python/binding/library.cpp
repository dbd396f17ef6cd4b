#include "library.h"

#include <algorithm>
#include <array>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/state.h"

namespace sheaf::python {

using nb::dlpack::dltensor;

/// DLPack 1's DLManagedTensorVersioned and DLPackExchangeAPI, which Debian's header predates.
struct Managed {
  uint32_t major = 1, minor = 0;
  void* context = nullptr;
  void (*release)(Managed*) = nullptr;
  uint64_t flags = 0;
  dltensor tensor;
};

struct ExchangeApi {
  uint32_t major, minor;
  const ExchangeApi* older;
  int (*allocate)(dltensor* like, Managed** out, void* context,
                  void (*complain)(void*, const char*, const char*));
  int (*share)(void* array, Managed** out);
  int (*adopt)(Managed* tensor, void** array);
  int (*lend)(void* array, dltensor* out);
  int (*stream)(int32_t device_type, int32_t device_id, void** out);
};

namespace {

using detail::Fail;
using detail::TensorState;

constexpr const char* kName = "DLPack";
constexpr nb::dlpack::dtype kByte = nb::dtype<uint8_t>();

/// In the order of DataType.
constexpr std::array<nb::dlpack::dtype, 7> kTypes = {
    nb::dtype<float>(),
    nb::dtype<double>(),
    nb::dlpack::dtype{static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1},
    nb::dlpack::dtype{static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1},
    nb::dtype<int32_t>(),
    nb::dtype<int64_t>(),
    nb::dtype<bool>()};

Device DeviceFrom(nb::dlpack::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return Device::Cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return Device::Cuda(device.device_id);
    default:
      Fail(kName, "the array is on a device of type ", device.device_type, ", not the CPU or CUDA");
  }
}

nb::dlpack::device Described(Device device) {
  if (device.is_cuda()) return {nb::device::cuda::value, device.index()};
  return {nb::device::cpu::value, 0};
}

DataType TypeOf(nb::dlpack::dtype dtype) {
  const auto* const type = std::ranges::find(kTypes, dtype);
  if (type == kTypes.end()) Fail(kName, "Sheaf has no such type");
  return static_cast<DataType>(type - kTypes.begin());
}

}  // namespace

/// A tensor that another library holds.
struct Given : Managed {
  explicit Given(const XTensor& from) : x(Detach(from)) {
    int64_t dense = 1;
    for (int d = x.order(); d-- > 0; dense *= std::max<int64_t>(1, shape[d])) {
      shape[d] = x.dim(d);
      strides[d] = dense;
    }
    release = [](Managed* self) { delete static_cast<Given*>(self); };
    // The address as it is: `data()` would count as a use on Sheaf's own stream.
    tensor = {TensorState::Of(x).data,
              Described(x.device()),
              x.order(),
              kTypes[static_cast<int>(x.dtype())],
              shape.data(),
              strides.data()};
    // NumPy takes a null address for a request to allocate.
    if (x.size() == 0 && !x.device().is_cuda()) tensor.data = shape.data();
  }

  XTensor x;
  std::array<int64_t, Shape::kMaxOrder> shape = {}, strides = {};
};

namespace {

template <class Framework>
nb::object AsArray(std::unique_ptr<Given> given) {
  const dltensor array = given->tensor;
  const nb::capsule owner(given.release(),
                          [](void* self) noexcept { delete static_cast<Given*>(self); });
  return nb::ndarray<Framework>(array.data, array.ndim, reinterpret_cast<size_t*>(array.shape),
                                owner, array.strides, array.dtype, array.device.device_type,
                                array.device.device_id)
      .cast(nb::rv_policy::reference);
}

Allocator AllocatorOf(const ExchangeApi* api, Device device) {
  return [api, device](int64_t bytes) -> std::shared_ptr<void> {
    dltensor like = {nullptr, Described(device), 1, kByte, &bytes};
    Managed* block = nullptr;
    if (api->allocate(&like, &block, nullptr, [](void*, const char*, const char*) {}) != 0)
      return nullptr;
    return {block->tensor.data, [block](void*) { block->release(block); }};
  };
}

}  // namespace

Library::Library(nb::handle exchange_api, bool is_numpy) {
  if (is_numpy) numpy_int64_ = nb::module_::import_("numpy").attr("dtype")("int64");
  if (exchange_api.is_none()) return;
  api_ = static_cast<const ExchangeApi*>(
      PyCapsule_GetPointer(exchange_api.ptr(), "dlpack_exchange_api"));
  if (api_ == nullptr) throw nb::python_error();
  while (api_ != nullptr && api_->major != 1) api_ = api_->older;
  if (api_ == nullptr || api_->lend == nullptr) Fail(kName, "the library lacks version 1's calls");
}

nb::object Library::Give(const XTensor& x) const {
  if (!x.defined()) return nb::none();
  nb::object array = HandOver(std::make_unique<Given>(x));
  // NumPy has taken them for `long long`, which is not its int64.
  if (!numpy_int64_ || x.dtype() != DataType::Int64) return array;
  static const nb::handle view = PyUnicode_InternFromString("view");
  return array.attr(view)(numpy_int64_);
}

nb::object Library::GiveBytes(const XTensor& x, int64_t count) const {
  auto given = std::make_unique<Given>(x);
  given->shape[0] = count;
  given->tensor.dtype = kByte;
  return HandOver(std::move(given));
}

nb::object Library::HandOver(std::unique_ptr<Given> given) const {
  if (numpy_int64_) return AsArray<nb::numpy>(std::move(given));
  if (api_ == nullptr) return AsArray<nb::array_api>(std::move(given));
  void* array = nullptr;
  if (api_->adopt(given.release(), &array) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(array));
}

Borrowed::Lent::Lent(const dltensor& array)
    : shape(std::vector(array.shape, array.shape + array.ndim)),
      device(DeviceFrom(array.device)),
      dtype(TypeOf(array.dtype)) {
  if (shape.size() == 0) return;
  data = static_cast<char*>(array.data) + array.byte_offset;
  int64_t dense = 1;
  for (int d = array.ndim; array.strides != nullptr && d-- > 0; dense *= shape[d]) {
    if (shape[d] > 1 && array.strides[d] != dense) Fail(kName, "the array is not row-major");
  }
}

Borrowed::Borrowed(const Library& library, const nb::tuple& arrays) {
  lent_.reserve(arrays.size());
  for (const nb::handle array : arrays) {
    if (array.is_none()) {
      lent_.emplace_back();
      continue;
    }
    dltensor lent;
    if (library.api_ != nullptr) {
      if (library.api_->lend(array.ptr(), &lent) != 0) throw nb::python_error();
    } else {
      nb::ndarray<nb::ro>& held = held_.emplace_back();
      if (!nb::try_cast(array, held, false))
        Fail(kName, "a ", nb::inst_name(array).c_str(), " did not share its memory");
      lent = {const_cast<void*>(held.data()),         {held.device_type(), held.device_id()},
              static_cast<int32_t>(held.ndim()),      held.dtype(),
              const_cast<int64_t*>(held.shape_ptr()), const_cast<int64_t*>(held.stride_ptr())};
    }
    lent_.emplace_back(lent);
  }
}

std::vector<XTensor> Borrowed::Wrapped() const {
  std::vector<XTensor> tensors(lent_.size());
  std::ranges::transform(lent_, tensors.begin(), [](const std::optional<Lent>& x) {
    return x ? Wrap(x->data, x->shape, x->device, x->dtype) : XTensor();
  });
  return tensors;
}

Working::Working(const Library& library, Device device, bool defers_checks) {
  const ExchangeApi* const api = library.api_;
  // Without the table, DLPack has the array ready on CUDA's default stream.
  void* stream = nullptr;
  if (device.is_cuda() && api != nullptr &&
      api->stream(nb::device::cuda::value, device.index(), &stream) != 0)
    throw nb::python_error();
  released_.emplace();
  if (!device.is_cuda()) return;
  stream_.emplace(device, stream, api != nullptr ? AllocatorOf(api, device) : Allocator());
  detail::BackendOf(device).fault_box()->Raise();
  if (api == nullptr) awaited_ = device;
  if (api != nullptr && defers_checks) deferred_.emplace();
}

void Working::Finish() const {
  if (awaited_) detail::BackendOf(*awaited_).Synchronize(false);
}

XTensor Owned(const XTensor& x) {
  return x.defined() && TensorState::Of(x).storage->is_borrowed() ? Clone(x) : x;
}

}  // namespace sheaf::python
