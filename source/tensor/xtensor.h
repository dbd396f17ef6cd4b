#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sheaf/tensor/data_type.h"
#include "sheaf/tensor/device.h"
#include "sheaf/tensor/shape.h"

namespace sheaf {

class XLink;

namespace detail {
struct TensorState;
/// How many deep copies are being made, on any thread.
extern std::atomic<int> redirections;
}  // namespace detail

/// A handle to a dense, row-major array; its copies share the memory, the gradient and the link.
/// Operations make new tensors, so a result that is dropped gets a warning.
class [[nodiscard]] XTensor {
 public:
  /// An undefined tensor, which every operation refuses.
  XTensor() = default;
  /// Another handle to the same array.
  XTensor(const XTensor& other) noexcept : state_(other.state_) {
    if (detail::redirections.load(std::memory_order_relaxed) != 0) [[unlikely]]
      Redirect();
  }
  XTensor(XTensor&&) = default;
  ~XTensor() = default;

  /// Makes this handle refer to another array. That would be lost on a temporary such as `x.grad()`
  /// or `Slice(x, 0, 1)`, so it does not compile there; Assign overwrites their elements.
  XTensor& operator=(const XTensor&) & = default;
  XTensor& operator=(XTensor&&) & = default;

  /// Whether the handle refers to an array.
  bool defined() const { return state_ != nullptr; }
  /// The lengths of the dimensions.
  const Shape& shape() const;
  /// The number of dimensions.
  int order() const { return shape().order(); }
  /// The length of dimension `i`, which counts from the end if negative.
  int64_t dim(int i) const { return shape()[i]; }
  /// The number of elements.
  int64_t size() const { return shape().size(); }
  /// The type of the elements.
  DataType dtype() const;
  /// Where the elements lie.
  Device device() const;

  /// Place `i` of dimension 0, which counts from the end if negative, without that dimension. It
  /// shares the memory, so `Assign(x[0], y)` changes `x`.
  XTensor operator[](int64_t i) const&;
  XTensor operator[](int64_t i) &&;
  /// A copy of the rows that integers name, as from Gather. For a Bool tensor of the shape of the
  /// first dimensions, such as `x > 0`, it is the places that are true, along one dimension.
  XTensor operator[](const XTensor& which) const&;
  /// A float or a `bool` is no index.
  template <class T>
  requires(std::floating_point<T> || std::same_as<T, bool>) void operator[](T) const& = delete;

  /// Whether operations on this tensor are recorded for Backward.
  bool requires_grad() const;
  /// Makes a floating-point tensor that has no link collect gradients, or stop doing so.
  XTensor& set_requires_grad(bool required);
  /// The gradient collected so far; undefined before the first pass and after ClearGrad.
  XTensor grad() const;
  /// Forgets the gradient.
  void ClearGrad() const;
  /// The record of the operation that made this tensor, or null if none was kept.
  const XLink* link() const;

  /// The only element, from any device; `T` must be the tensor's type.
  template <Element T>
  T Item() const {
    Stored<T> value;
    Read("Item", &value, detail::kTypeOf<T>, 1);
    return static_cast<T>(value);
  }

  /// All the elements in row-major order, from any device; `T` must be the tensor's type.
  template <Element T>
  std::vector<T> ToVector() const {
    std::vector<Stored<T>> values(size());
    Read("ToVector", values.data(), detail::kTypeOf<T>, size());
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The first element's address on the tensor's device; Backward cannot see writes through it.
  /// Where const memory was wrapped, it is for reading alone.
  template <Element T>
  T* data() const {
    return static_cast<T*>(Address("data", detail::kTypeOf<T>));
  }

  /// The same address, whatever the type.
  void* data() const { return Address("data", dtype()); }

 private:
  friend struct detail::TensorState;

  template <class T>
  using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

  void Redirect() noexcept;
  void* Address(const char* operation, DataType dtype) const;
  void Read(const char* operation, void* values, DataType dtype, int64_t count) const;

  std::shared_ptr<detail::TensorState> state_;
};

/// The result of a function that is called for its effect too. Dropping it gets no warning.
struct Droppable : XTensor {
  Droppable(XTensor x) : XTensor(std::move(x)) {}
};

namespace detail {

XTensor FromHost(const void* values, size_t count, DataType dtype, const Shape& shape,
                 Device device);
[[noreturn]] void RefuseNumber(const std::string& value, size_t position, DataType dtype);
void CheckPointee(size_t bytes, bool is_float, DataType dtype);
XTensor ReadOnly(XTensor wrapped);

template <class R>
using ValueIn = std::iter_value_t<decltype(std::begin(std::declval<const R&>()))>;

/// The Element that holds a `V`.
template <class V>
using ElementFor = std::conditional_t<
    Element<V>, V,
    std::conditional_t<
        std::floating_point<V>, double,
        std::conditional_t<sizeof(V) < (std::is_signed_v<V> ? 5 : 4), int32_t, int64_t>>>;

/// What a braced list is taken for.
template <class T>
using ListOf = std::conditional_t<std::is_void_v<T>, void, std::vector<T>>;

}  // namespace detail

/// A container, an array or a span of C++ numbers.
template <class R>
concept NumberRange =
    std::is_arithmetic_v<detail::ValueIn<R>> && !std::same_as<detail::ValueIn<R>, char> &&
    requires(const R& values) {
  std::size(values);
};

/// A tensor that holds a copy of `values`, which are in row-major order. It has their type, or for
/// other integers the first of Int32 and Int64 that holds them. `FromVector<T>` converts them to
/// `T`, and refuses an integer that does not fit.
template <class T = void, NumberRange R = detail::ListOf<T>>
XTensor FromVector(const R& values, const Shape& shape, Device device = Device::Cpu()) {
  using Given = detail::ValueIn<R>;
  using Held = std::conditional_t<std::is_void_v<T>, detail::ElementFor<Given>, T>;
  static_assert(Element<Held>, "a tensor holds float, double, int32_t, int64_t or bool");
  static_assert(std::floating_point<Held> || std::integral<Given>,
                "FromVector does not round floats to integers; use Cast");
  constexpr DataType kType = detail::kTypeOf<Held>;
  if constexpr (std::same_as<Given, Held> &&
                std::contiguous_iterator<decltype(std::begin(values))>) {
    return detail::FromHost(std::to_address(std::begin(values)), std::size(values), kType, shape,
                            device);
  } else {
    std::vector<std::conditional_t<std::same_as<Held, bool>, uint8_t, Held>> copy;
    copy.reserve(std::size(values));
    for (const Given value : values) {
      const auto held = static_cast<Held>(value);
      if constexpr (std::integral<Held>) {
        if (std::cmp_not_equal(+held, +value))
          detail::RefuseNumber(std::to_string(value), copy.size(), kType);
      }
      copy.push_back(held);
    }
    return detail::FromHost(copy.data(), copy.size(), kType, shape, device);
  }
}

/// The same as a vector.
template <class T = void, NumberRange R = detail::ListOf<T>, std::same_as<Device> D = Device>
XTensor FromVector(const R& values, D device = Device::Cpu()) {
  return FromVector<T, R>(values, Shape{static_cast<int64_t>(std::size(values))}, device);
}

/// The same two from a braced list, such as `{0.5F, 2.0F}`.
template <Element T>
XTensor FromVector(std::initializer_list<T> values, const Shape& shape,
                   Device device = Device::Cpu()) {
  return detail::FromHost(values.begin(), values.size(), detail::kTypeOf<T>, shape, device);
}
template <Element T, std::same_as<Device> D = Device>
XTensor FromVector(std::initializer_list<T> values, D device = Device::Cpu()) {
  return FromVector(values, Shape{static_cast<int64_t>(values.size())}, device);
}

/// A tensor on the caller's own memory, without a copy. The memory must outlive the tensor, its
/// views and the GPU work queued on them; an `owner` is held for that long. For Bool, any byte but
/// 0 is true.
XTensor Wrap(void* data, const Shape& shape, Device device, DataType dtype,
             std::shared_ptr<void> owner = {});

/// The same for numbers, which must be what `dtype` says; 16-bit integers can hold 16-bit floats.
template <class T>
requires(std::is_arithmetic_v<T> && !std::is_const_v<T> &&
         (sizeof(T) > 1 || std::same_as<T, bool>)) XTensor
    Wrap(T* data, const Shape& shape, Device device, DataType dtype,
         std::shared_ptr<void> owner = {}) {
  detail::CheckPointee(sizeof(T), std::is_floating_point_v<T>, dtype);
  return Wrap(static_cast<void*>(data), shape, device, dtype, std::move(owner));
}

/// The same, with the type of the pointer.
template <Element T>
XTensor Wrap(T* data, const Shape& shape, Device device = Device::Cpu(),
             std::shared_ptr<void> owner = {}) {
  return Wrap(data, shape, device, detail::kTypeOf<T>, std::move(owner));
}

/// The same two for const memory, which is then never written: an update in place of the tensor or
/// of a view of it is an error.
template <class T>
requires std::is_const_v<T> XTensor Wrap(T* data, const Shape& shape, Device device, DataType dtype,
                                         const std::shared_ptr<const void>& owner = {}) {
  return detail::ReadOnly(Wrap(const_cast<std::remove_const_t<T>*>(data), shape, device, dtype,
                               std::const_pointer_cast<void>(owner)));
}
template <class T>
requires(std::is_const_v<T>&& Element<std::remove_const_t<T>>) XTensor
    Wrap(T* data, const Shape& shape, Device device = Device::Cpu(),
         const std::shared_ptr<const void>& owner = {}) {
  return Wrap(data, shape, device, detail::kTypeOf<std::remove_const_t<T>>, owner);
}

/// Tensors by name, as modules, optimisers and files hold them.
using NamedTensors = std::map<std::string, XTensor>;

/// The same memory, cut from the graph: no gradient flows back through the result.
XTensor Detach(const XTensor& x);

}  // namespace sheaf
