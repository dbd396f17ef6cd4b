#pragma once

#include <cuda_runtime.h>

#include "sheaf/tensor/device.h"

namespace sheaf::detail::cuda {

/// Throws an Error that names `what` unless `status` is success.
void Check(cudaError_t status, const char* what);

/// A GPU's stream. The GPU is the calling thread's current one while this object lives.
class Stream {
 public:
  explicit Stream(Device device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Device device() const { return device_; }
  operator cudaStream_t() const { return stream_; }

 private:
  Device device_;
  int previous_ = 0;
  cudaStream_t stream_ = nullptr;
};

}  // namespace sheaf::detail::cuda
