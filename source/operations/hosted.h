#pragma once

#include <memory>
#include <vector>

#include "sheaf/tensor/scopes.h"

namespace sheaf::operations {

/// The scope of work on a GPU for another library, on its stream and maybe in its memory.
class [[nodiscard]] Hosted {
 public:
  /// Throws what the deferred checks of earlier work have found by now. If it `defers` checks, they
  /// fail an assertion on the GPU too, so that the library's own next wait cannot return what was
  /// computed from stand-ins.
  Hosted(Device device, void* stream, Allocator allocator, bool defers);
  ~Hosted();
  Hosted(const Hosted&) = delete;
  Hosted& operator=(const Hosted&) = delete;

  /// Waits for the stream.
  void Wait() const;

 private:
  struct Scopes;

  Device device_;
  OnStream stream_;
  std::unique_ptr<Scopes> deferring_;
};

/// The GPUs that have had such work. Asking about any other would start it.
std::vector<Device> HostedGpus();

}  // namespace sheaf::operations
