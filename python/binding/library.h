// Arrays on their way from a Python library to Sheaf and back, through DLPack.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <sheaf/sheaf.h>

#include <memory>
#include <optional>
#include <vector>

#include "sheaf/tensor/fault.h"

namespace sheaf::python {

namespace nb = nanobind;

struct ExchangeApi;
struct Given;

/// Whose arrays a call takes and gives.
class Library {
 public:
  /// `exchange_api` is the capsule of a library that has DLPack's table of C functions, or None.
  /// The results of any other but NumPy are for its `from_dlpack`.
  Library(nb::handle exchange_api, bool is_numpy);

  nb::object Give(const XTensor& x) const;
  /// The first `count` bytes of `x`, as a vector of uint8.
  nb::object GiveBytes(const XTensor& x, int64_t count) const;

 private:
  friend class Borrowed;
  friend class Working;

  nb::object HandOver(std::unique_ptr<Given> given) const;

  const ExchangeApi* api_ = nullptr;
  nb::object numpy_int64_;  ///< Null for any other library.
};

/// A call's arrays, which must be dense, or None.
class Borrowed {
 public:
  Borrowed(const Library& library, const nb::tuple& arrays);

  Device DeviceOf(size_t place) const { return lent_.at(place).value().device; }

  /// Call it while Working, so that they count as written on that stream. They own nothing: a GPU
  /// would be waited for to let an owner go.
  std::vector<XTensor> Wrapped() const;

 private:
  struct Lent {
    explicit Lent(const nb::dlpack::dltensor& array);

    void* data = nullptr;
    Shape shape;
    Device device;
    DataType dtype;
  };

  std::vector<std::optional<Lent>> lent_;
  std::vector<nb::ndarray<nb::ro>> held_;
};

/// The scope of a call's work: without the GIL, and on a GPU with the library's stream and memory.
class Working {
 public:
  /// Throws what an earlier call's deferred checks have found by now. Those fail an assertion on
  /// the GPU too, so that the library's own next wait cannot return what was computed from
  /// stand-ins.
  Working(const Library& library, Device device, bool defers_checks = true);

  /// Waits for a GPU if the library has no stream that its own work would follow.
  void Finish() const;

 private:
  std::optional<Device> awaited_;
  std::optional<nb::gil_scoped_release> released_;
  std::optional<OnStream> stream_;
  std::optional<DeferChecks> deferred_;
  detail::AssertChecks asserted_;
};

/// `x`, or a copy if it lies in one of the caller's arrays.
XTensor Owned(const XTensor& x);

}  // namespace sheaf::python
