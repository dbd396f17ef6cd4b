#include "sheaf/operations/hosted.h"

#include <atomic>
#include <bit>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/fault.h"

namespace sheaf::operations {
namespace {

constinit std::atomic<uint64_t> hosted_gpus = 0;

}  // namespace

struct Hosted::Scopes {
  DeferChecks deferred;
  detail::AssertChecks asserted;
};

Hosted::Hosted(Device device, void* stream, Allocator allocator, bool defers)
    : device_(device), stream_(device, stream, std::move(allocator)) {
  hosted_gpus |= uint64_t{1} << device.index() % 64;
  detail::BackendOf(device).fault_box()->Raise();
  if (defers) deferring_ = std::make_unique<Scopes>();
}

std::vector<Device> HostedGpus() {
  std::vector<Device> gpus;
  for (uint64_t rest = hosted_gpus; rest != 0; rest &= rest - 1)
    gpus.push_back(Device::Cuda(std::countr_zero(rest)));
  return gpus;
}

Hosted::~Hosted() = default;

void Hosted::Wait() const { detail::BackendOf(device_).Synchronize(false); }

}  // namespace sheaf::operations
