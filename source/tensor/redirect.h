// How an object of a class that Sheaf does not know is copied deeply: it is copied as usual, and
// each handle that is copied on the way is made to refer to a copy of what it held.
#pragma once

#include <exception>
#include <utility>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// While one of these is active, it is given each handle that its thread makes by copying.
class Redirection {
 public:
  Redirection() { ++redirections; }
  virtual ~Redirection() { --redirections; }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;

  /// Makes one the thread's active Redirection for a scope, or with null none.
  class Activation {
   public:
    explicit Activation(Redirection* next) : before_(std::exchange(active, next)) {}
    ~Activation() { active = before_; }
    Activation(const Activation&) = delete;
    Activation& operator=(const Activation&) = delete;

   private:
    Redirection* before_;
  };

  virtual void Redirect(XTensor& handle) = 0;

  /// What Redirect threw, as copying a handle cannot throw. The copy is then to be dropped.
  std::exception_ptr failure;

  static inline thread_local constinit Redirection* active = nullptr;
};

}  // namespace sheaf::detail
