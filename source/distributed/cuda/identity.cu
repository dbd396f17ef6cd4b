#include "sheaf/distributed/peers.h"
#include "sheaf/tensor/cuda/stream.cuh"

namespace sheaf::detail {

std::string UuidOf(Device gpu) {
  cudaDeviceProp properties;
  cuda::Check(cudaGetDeviceProperties(&properties, gpu.index()), "describing a GPU");
  std::string digits;
  for (const unsigned char byte : properties.uuid.bytes) {
    for (const int half : {byte >> 4, byte & 15}) digits += "0123456789abcdef"[half];
  }
  return digits;
}

}  // namespace sheaf::detail
