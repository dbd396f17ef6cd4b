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
    NotAShare,
    OutOfBounds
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
  enum State { Free, Claimed, Arrived, Asserted };

  /// Throws the fault that has arrived, if any, and makes room for another. One that was asserted
  /// stays, as the GPU does no more work. It does not wait.
  void Raise();

  int state;
  Fault fault;
};

/// While one of these lives, a check that its thread defers also fails an assertion on the GPU if
/// it finds a fault. That is for callers whose waits are another library's, and so never look in
/// the FaultBox: every later wait in the process then fails, and the GPU cannot be used again.
class [[nodiscard]] AssertChecks {
 public:
  AssertChecks();
  ~AssertChecks();
  AssertChecks(const AssertChecks&) = delete;
  AssertChecks& operator=(const AssertChecks&) = delete;

  /// Whether one lives on this thread.
  static bool IsOn();

 private:
  bool was_on_;
};

}  // namespace sheaf::detail
