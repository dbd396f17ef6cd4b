#pragma once

#include <stdexcept>

namespace sheaf {

/// What Sheaf throws; the message names the operation and the values that it got.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The Error for an index, a key or a dimension that is out of range.
class OutOfRange : public Error {
 public:
  using Error::Error;
};

/// The Error for memory that cannot be had.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace sheaf
