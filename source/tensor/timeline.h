// The order of a GPU's work, when it is given on several streams.
#pragma once

#include <memory>

#include "sheaf/tensor/scopes.h"

namespace sheaf::detail {

/// Work that runs in the order given: that of a stream, or of one capture of a stream in a graph.
class Timeline {
 public:
  enum class State {
    Open,      ///< A thread may be giving it work.
    Closed,    ///< None is.
    Captured,  ///< It cannot be waited for: it is being captured, or its graph can be replayed.
  };

  virtual ~Timeline() = default;

  virtual State state() = 0;
  virtual bool is_capture() const { return false; }
  /// Whether it is closed, and its work is done.
  virtual bool IsIdle() = 0;
  /// Puts the work given from now on after all that `other` has been given.
  virtual void Follow(Timeline& other) = 0;
  /// Waits for it, leaving any failure for the next call to report.
  virtual void Drain() noexcept = 0;
};

/// That of a GPU's own stream owns nothing, so it is quick to copy.
using TimelinePtr = std::shared_ptr<Timeline>;

struct StreamScope {
  Device device;
  void* stream;
  Allocator allocator;
  TimelinePtr timeline;
  const StreamScope* outer;
};

/// This thread's innermost OnStream for `device`, or null.
const StreamScope* ScopeOf(Device device);

/// The capture that this thread's work on `device` goes into, or null.
TimelinePtr CaptureOf(Device device);

/// Throws if there is one, since a replay would not do `what`.
void RefuseCapture(const char* operation, Device device, const char* what);

/// Whether a DeferChecks lives on this thread.
bool DefersChecks();

}  // namespace sheaf::detail
