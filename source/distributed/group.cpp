#include "sheaf/distributed/group.h"

#include <algorithm>

#include "sheaf/distributed/peers.h"

namespace sheaf {

Group Group::World() {
  static detail::Peers* const peers = [] {
    detail::Peers* const launched = detail::JoinMpi();
    return launched != nullptr ? launched : new detail::Peers;
  }();
  return Group(*peers);
}

int Group::rank() const { return peers_->rank; }
int Group::size() const { return peers_->size; }
int Group::local_rank() const { return peers_->local_rank; }
int Group::local_size() const { return peers_->local_size; }

Device Group::gpu() const { return Device::Cuda(local_rank() % std::max(1, CudaDeviceCount())); }

std::string Group::gpu_id() const {
  [[maybe_unused]] const Device device = gpu();
  if constexpr (SHEAF_CUDA_BUILT != 0) return detail::UuidOf(device);
  return "";
}

}  // namespace sheaf
