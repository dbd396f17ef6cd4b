// What a kernel finds wrong with keys, offsets, indices, labels or quantiles.
#pragma once

#include <cstdint>

namespace sheaf::detail {

struct Fault {
  /// Raise() says what each one's numbers are.
  enum class Kind {
    None,
    OutOfRange,
    OutOfPaddedRange,
    FirstOffset,
    Fall,
    NegativeLength,
    Overflow,
    Total,
    NotAShare
  };

  /// Throws the Error, unless the kind is None.
  void Raise() const;

  Kind kind = Kind::None;
  int64_t numbers[3] = {};
  const char* operation = nullptr;  ///< Literals, which kernels only pass on.
  const char* role = nullptr;
};

/// Host memory in which a GPU leaves the first fault of deferred checks.
struct FaultBox {
  enum State { Free, Claimed, Filled };

  /// Throws the fault that has arrived, if any, and makes room for another. It does not wait.
  void Raise();

  int state;
  Fault fault;
};

}  // namespace sheaf::detail
