#include "library.h"

#include <algorithm>
#include <array>

#include "errors.h"
#include "options.h"

namespace sheaf::python {

using nb::dlpack::dltensor;
using namespace operations;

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

constexpr const char* kName = "DLPack";
constexpr nb::dlpack::dtype kByte = nb::dtype<uint8_t>();

/// In the order of Type.
constexpr std::array<nb::dlpack::dtype, 13> kTypes = {
    nb::dtype<float>(),
    nb::dtype<double>(),
    nb::dlpack::dtype{static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1},
    nb::dlpack::dtype{static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1},
    nb::dtype<int32_t>(),
    nb::dtype<int64_t>(),
    nb::dtype<bool>(),
    nb::dtype<int8_t>(),
    nb::dtype<int16_t>(),
    nb::dtype<uint8_t>(),
    nb::dtype<uint16_t>(),
    nb::dtype<uint32_t>(),
    nb::dtype<uint64_t>()};

Device DeviceFrom(nb::dlpack::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return Device::Cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return Device::Cuda(device.device_id);
    default:
      Refuse(kName, "the array is on a device of type ", device.device_type,
             ", not the CPU or CUDA");
  }
}

nb::dlpack::device Described(Device device) {
  if (device.is_cuda()) return {nb::device::cuda::value, device.index()};
  return {nb::device::cpu::value, 0};
}

[[noreturn]] void RefuseType(nb::handle array) {
  if (!nb::hasattr(array, "dtype"))
    Refuse(kName, "a ", nb::inst_name(array).c_str(), " did not share its memory");
  const nb::object dtype = array.attr("dtype");
  const nb::str name{nb::handle(dtype)};
  if (TypeNamed(name.c_str()))
    Refuse(kName, "an array of ", name.c_str(), " did not share its memory");
  Refuse("Sheaf", "takes floats, integers and Booleans, not ", name.c_str());
}

/// A tensor that another library holds.
struct Given : Managed {
  explicit Given(const Array& from) : x(Detach(from.bits)) {
    int64_t dense = 1;
    for (int d = x.order(); d-- > 0; dense *= std::max<int64_t>(1, shape[d])) {
      shape[d] = x.dim(d);
      strides[d] = dense;
    }
    release = [](Managed* self) { delete static_cast<Given*>(self); };
    tensor = {AddressOf(x), Described(x.device()), x.order(), kTypes[static_cast<int>(from.type)],
              shape.data(), strides.data()};
    // NumPy takes a null address for a request to allocate.
    if (x.size() == 0 && !x.device().is_cuda()) tensor.data = shape.data();
  }

  XTensor x;
  std::array<int64_t, Shape::kMaxOrder> shape = {}, strides = {};
};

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

bool IsDense(const dltensor& array) {
  int64_t dense = 1;
  bool is_row_major = true;
  for (int d = array.ndim; d-- > 0; dense *= array.shape[d]) {
    if (array.strides != nullptr && array.shape[d] > 1 && array.strides[d] != dense)
      is_row_major = false;
  }
  const uintptr_t address = reinterpret_cast<uintptr_t>(array.data) + array.byte_offset;
  // Autograd has tensors of zeros with no memory at all.
  return dense == 0 ||
         (is_row_major && address != 0 && address % std::max(array.dtype.bits / 8, 1) == 0);
}

// The GIL guards these.
bool are_threads_chosen = false;
int threads_of_torch = 0;

/// The number of threads is the last that was set, for Sheaf or for PyTorch.
void FollowThreads(int count) {
  if (count == threads_of_torch) return;
  if (std::exchange(threads_of_torch, count) != 0 || !are_threads_chosen) SetThreadCount(count);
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

void ChooseThreadCount(int count) {
  SetThreadCount(count);
  are_threads_chosen = true;
}

Library::Library(bool is_numpy, bool is_narrow) : is_narrow_(is_narrow) {
  if (!is_numpy) return;
  const nb::object dtype = nb::module_::import_("numpy").attr("dtype");
  numpy_int64_ = dtype("int64");
  numpy_uint64_ = dtype("uint64");
}

Library::Library(nb::handle torch)
    : torch_(nb::borrow(torch)),
      count_threads_(torch.attr("get_num_threads")),
      strided_(torch.attr("strided")) {
  const nb::object exchange_api = torch.attr("Tensor").attr("__dlpack_c_exchange_api__");
  api_ = static_cast<const ExchangeApi*>(
      PyCapsule_GetPointer(exchange_api.ptr(), "dlpack_exchange_api"));
  if (api_ == nullptr) throw nb::python_error();
  while (api_ != nullptr && api_->major != 1) api_ = api_->older;
  if (api_ == nullptr || api_->lend == nullptr)
    Refuse(kName, "the library lacks version 1's calls");
}

nb::object Library::DenseCopy(nb::handle array) const {
  if (!torch_) return array.attr("copy")();
  return array.attr("clone")(nb::arg("memory_format") = torch_.attr("contiguous_format"));
}

Type Library::DefaultFloat() const {
  return torch_ ? KnownType(torch_.attr("get_default_dtype")()) : Type::Float64;
}

void* Library::StreamOf(Device device) const {
  // Without the table, DLPack has the array ready on CUDA's default stream.
  void* stream = nullptr;
  if (device.is_cuda() && api_ != nullptr &&
      api_->stream(nb::device::cuda::value, device.index(), &stream) != 0)
    throw nb::python_error();
  return stream;
}

nb::object Library::Give(const Array& x) const {
  if (!x.defined()) return nb::none();
  auto given = std::make_unique<Given>(x);
  if (numpy_int64_) {
    static const nb::handle view = PyUnicode_InternFromString("view");
    nb::object array = AsArray<nb::numpy>(std::move(given));
    // NumPy has taken them for `long long`, which is not its int64.
    if (x.type == Type::Int64 || x.type == Type::UInt64)
      array = array.attr(view)(x.type == Type::Int64 ? numpy_int64_ : numpy_uint64_);
    return x.bits.order() == 0 ? nb::object(array[nb::tuple()]) : array;
  }
  if (api_ == nullptr) return AsArray<nb::array_api>(std::move(given));
  void* array = nullptr;
  if (api_->adopt(given.release(), &array) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(array));
}

Borrowed::BorrowedArray::BorrowedArray(const dltensor& array, Type of)
    : shape(std::vector(array.shape, array.shape + array.ndim)),
      device(DeviceFrom(array.device)),
      type(of) {
  if (shape.size() > 0) data = static_cast<char*>(array.data) + array.byte_offset;
}

Borrowed::Borrowed(const Library& library, nb::handle arrays) {
  lent_.reserve(nb::len(arrays));
  for (const nb::handle array : arrays) {
    if (array.is_none()) {
      lent_.emplace_back();
      continue;
    }
    std::optional<dltensor> lent = InPlace(library, array);
    if (!lent) lent = InPlace(library, copies_.emplace_back(library.DenseCopy(array)));
    const auto* const type = lent ? std::ranges::find(kTypes, lent->dtype) : kTypes.end();
    if (type == kTypes.end()) RefuseType(array);
    lent_.emplace_back(std::in_place, *lent, static_cast<Type>(type - kTypes.begin()));
  }
}

std::optional<dltensor> Borrowed::InPlace(const Library& library, nb::handle array) {
  dltensor lent;
  if (library.api_ != nullptr) {
    static const nb::handle layout = PyUnicode_InternFromString("layout");
    static const nb::handle is_nested = PyUnicode_InternFromString("is_nested");
    static const nb::handle is_neg = PyUnicode_InternFromString("is_neg");
    if (!array.attr(layout).is(library.strided_) || array.attr(is_nested).is(Py_True))
      Refuse("Sheaf", "takes only the dense layout, and the jagged one");
    if (array.attr(is_neg)().is(Py_True)) return std::nullopt;
    if (library.api_->lend(array.ptr(), &lent) != 0) throw nb::python_error();
  } else {
    nb::ndarray<nb::ro>& held = held_.emplace_back();
    if (!nb::try_cast(array, held, false)) return std::nullopt;
    lent = {const_cast<void*>(held.data()),         {held.device_type(), held.device_id()},
            static_cast<int32_t>(held.ndim()),      held.dtype(),
            const_cast<int64_t*>(held.shape_ptr()), const_cast<int64_t*>(held.stride_ptr())};
  }
  return IsDense(lent) ? std::optional(lent) : std::nullopt;
}

Device Borrowed::device() const {
  for (const std::optional<BorrowedArray>& x : lent_) {
    if (x) return x->device;
  }
  Refuse(kName, "there is no array");
}

bool Borrowed::StartsWithIntegers() const {
  return !lent_.empty() && lent_[0] && !IsFloating(lent_[0]->type);
}

Arrays Borrowed::Wrapped() const {
  Arrays arrays(lent_.size());
  std::ranges::transform(lent_, arrays.begin(), [](const std::optional<BorrowedArray>& x) {
    return x ? Array(Wrap(x->data, x->shape, x->device, CarrierOf(x->type)), x->type) : Array();
  });
  return arrays;
}

CallScope::CallScope(const Library& library, Device device, bool defers_checks)
    : awaits_(device.is_cuda() && library.api_ == nullptr) {
  const ExchangeApi* const api = library.api_;
  void* const stream = library.StreamOf(device);
  if (library.count_threads_) FollowThreads(nb::cast<int>(library.count_threads_()));
  released_.emplace();
  if (!device.is_cuda()) return;
  hosted_.emplace(device, stream, api != nullptr ? AllocatorOf(api, device) : Allocator(),
                  api != nullptr && defers_checks);
}

void CallScope::Finish() const {
  if (awaits_) hosted_->Wait();
}

}  // namespace sheaf::python
