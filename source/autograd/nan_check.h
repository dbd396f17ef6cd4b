#pragma once

#include <memory>

namespace sheaf {

namespace detail {
class Watching;
}  // namespace detail

/// While one of these lives, the first operation on its thread whose result or gradient holds a NaN
/// throws, and is named. Each operation then waits for its device.
class [[nodiscard]] NanCheck {
 public:
  NanCheck();
  ~NanCheck();
  NanCheck(const NanCheck&) = delete;
  NanCheck& operator=(const NanCheck&) = delete;

 private:
  std::unique_ptr<detail::Watching> watching_;
};

}  // namespace sheaf
