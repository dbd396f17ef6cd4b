#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sheaf/tensor/data_type.h"
#include "sheaf/tensor/device.h"
#include "sheaf/tensor/shape.h"

namespace sheaf {

class XLink;

namespace detail {
struct TensorState;
}  // namespace detail

/// A handle to a dense, row-major array; its copies share the memory, the gradient and the link.
/// Operations make new tensors, so a result that is dropped gets a warning.
class [[nodiscard]] XTensor {
 public:
  /// An undefined tensor, which every operation refuses.
  XTensor() = default;
  XTensor(const XTensor&) = default;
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
void CheckPointee(size_t bytes, bool is_float, DataType dtype);
}  // namespace detail

/// A tensor that holds a copy of `values`, which are in row-major order.
template <Element T>
XTensor FromVector(const std::vector<T>& values, const Shape& shape,
                   Device device = Device::Cpu()) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return detail::FromHost(bytes.data(), bytes.size(), DataType::Bool, shape, device);
  } else {
    return detail::FromHost(values.data(), values.size(), detail::kTypeOf<T>, shape, device);
  }
}

/// A tensor on the caller's own memory, without a copy. The memory must outlive the tensor, its
/// views and the GPU work queued on them; an `owner` is held for that long. For Bool, any byte but
/// 0 is true.
XTensor Wrap(void* data, const Shape& shape, Device device, DataType dtype,
             std::shared_ptr<void> owner = {});

/// The same for numbers, which must be what `dtype` says; 16-bit integers can hold 16-bit floats.
template <class T>
requires(std::is_arithmetic_v<T> && (sizeof(T) > 1 || std::same_as<T, bool>)) XTensor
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

/// Tensors by name, as modules, optimisers and files hold them.
using NamedTensors = std::map<std::string, XTensor>;

/// The same memory, cut from the graph: no gradient flows back through the result.
XTensor Detach(const XTensor& x);

}  // namespace sheaf
