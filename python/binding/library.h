// Arrays on their way from a Python library to Sheaf and back, through DLPack.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <sheaf/operations.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

namespace sheaf::python {

namespace nb = nanobind;

struct ExchangeApi;

/// Whose arrays a call takes and gives.
class Library {
 public:
  /// NumPy, or else any library that takes results with its `from_dlpack`. One that `is_narrow`
  /// gets 32-bit results where they hold the values.
  Library(bool is_numpy, bool is_narrow);
  /// PyTorch, whose arrays have DLPack's table of C functions, and whose threads Sheaf follows.
  explicit Library(nb::handle torch);

  /// None for an undefined one.
  nb::object Give(const operations::Array& x) const;

  bool is_narrow() const { return is_narrow_; }
  operations::Type DefaultFloat() const;
  /// Its current one; null for the CPU and for CUDA's default stream.
  void* StreamOf(Device device) const;

  /// For tests: operators treat the CPU as they do a stream that may be captured.
  bool always_makes_outputs = false;

 private:
  friend class Borrowed;
  friend class CallScope;

  nb::object DenseCopy(nb::handle array) const;

  const ExchangeApi* api_ = nullptr;
  bool is_narrow_ = false;
  nb::object torch_, count_threads_, strided_;  ///< Null for any other library.
  nb::object numpy_int64_, numpy_uint64_;       ///< Null for any other library.
};

/// Sets the number of threads, until PyTorch's own changes.
void ChooseThreadCount(int count);

/// Some of a call's arrays, or None. One whose memory does not hold its values row by row is
/// copied.
class Borrowed {
 public:
  Borrowed(const Library& library, nb::handle arrays);

  /// That of the first one that is given.
  Device device() const;
  const void* Address(size_t place) const { return lent_.at(place).value().data; }
  /// Whether the first one is given, and is not of floats.
  bool StartsWithIntegers() const;

  /// Call it within a CallScope, so that they count as written on that stream. They own nothing: a
  /// GPU would be waited for to let an owner go.
  operations::Arrays Wrapped() const;

 private:
  struct BorrowedArray {
    BorrowedArray(const nb::dlpack::dltensor& array, operations::Type of);

    void* data = nullptr;
    Shape shape;
    Device device;
    operations::Type type;
  };

  std::optional<nb::dlpack::dltensor> InPlace(const Library& library, nb::handle array);

  std::vector<std::optional<BorrowedArray>> lent_;
  std::vector<nb::ndarray<nb::ro>> held_;
  std::vector<nb::object> copies_;
};

/// The scope of a call's work: without the GIL, and on a GPU with the library's stream and memory.
class CallScope {
 public:
  CallScope(const Library& library, Device device, bool defers_checks = true);

  /// Waits for a GPU if the library has no stream that its own work would follow.
  void Finish() const;

 private:
  bool awaits_;
  std::optional<nb::gil_scoped_release> released_;
  std::optional<operations::Hosted> hosted_;
};

/// What `work` makes, as the library's own arrays.
template <class Work>
nb::list Answer(const Library& library, Device device, const Work& work) {
  operations::Arrays results;
  {
    const CallScope scope(library, device);
    results = work();
    if (library.is_narrow())
      std::ranges::transform(results, results.begin(), operations::In32BitsIfTheyHold);
    scope.Finish();
  }
  nb::list arrays;
  for (const operations::Array& result : results) arrays.append(library.Give(result));
  return arrays;
}

}  // namespace sheaf::python
