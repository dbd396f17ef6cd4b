#pragma once

#include <cuda_runtime.h>

#include "sheaf/tensor/device.h"

namespace sheaf::detail::cuda {

/// Throws an Error that names `what` unless `status` is success.
void Check(cudaError_t status, const char* what);

/// Makes a GPU the calling thread's current one while this object lives.
class Selection {
 public:
  explicit Selection(Device device) noexcept;
  ~Selection();
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;

  Device device() const { return device_; }
  cudaError_t status() const { return status_; }

 private:
  Device device_;
  int previous_ = 0;
  cudaError_t status_;
};

/// While this object lives, its thread may allocate and wait, which a capture elsewhere forbids.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// The stream of this thread's work on a GPU. The GPU is selected while this object lives.
class Stream {
 public:
  explicit Stream(Device device);

  Device device() const { return selection_.device(); }
  operator cudaStream_t() const { return stream_; }

 private:
  Selection selection_;
  cudaStream_t stream_ = nullptr;
};

}  // namespace sheaf::detail::cuda
