#pragma once

namespace sheaf::detail {

/// While one of these lives, its thread's operations start no other threads. It is for a caller
/// that runs operations on several threads of its own.
class [[nodiscard]] SerialOperations {
 public:
  SerialOperations();
  ~SerialOperations();
  SerialOperations(const SerialOperations&) = delete;
  SerialOperations& operator=(const SerialOperations&) = delete;

 private:
  bool before_;
};

/// How many threads an operation may use if this thread calls it.
int ThreadsHere();

}  // namespace sheaf::detail
