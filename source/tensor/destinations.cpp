#include "sheaf/tensor/destinations.h"

#include <algorithm>
#include <utility>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

thread_local constinit Destinations* current_destinations = nullptr;
thread_local constinit bool uses_own_cache = false;

uintptr_t StartOf(const XTensor& x) { return reinterpret_cast<uintptr_t>(TensorState::Of(x).data); }

/// As Sheaf's own blocks are, which kernels count on.
bool IsAlignedAsBlocks(const XTensor& x) {
  return StartOf(x) % (x.device().is_cuda() ? 256 : 64) == 0;
}

}  // namespace

Destinations::Destinations(std::vector<XTensor> tensors)
    : tensors_(std::move(tensors)),
      takers_(tensors_.size()),
      outer_(std::exchange(current_destinations, this)) {}

Destinations::~Destinations() { current_destinations = outer_; }

std::shared_ptr<void> Destinations::Take(Device device, int64_t bytes) {
  Destinations* const all = current_destinations;
  if (all == nullptr || !all->is_open_ || uses_own_cache) return nullptr;
  for (size_t i = 0; i < all->tensors_.size(); ++i) {
    const XTensor& x = all->tensors_[i];
    if (!all->takers_[i].expired() || BytesOf(x) != bytes || x.device() != device ||
        !IsAlignedAsBlocks(x))
      continue;
    std::shared_ptr<void> memory(TensorState::Of(x).data, [](void*) {});
    all->takers_[i] = memory;
    return memory;
  }
  return nullptr;
}

bool Destinations::IsAvoided() { return uses_own_cache && current_destinations != nullptr; }

void Destinations::Fill(std::vector<XTensor> results) {
  is_open_ = false;
  // One that lies in another's place gets out of the way first.
  for (size_t i = 0; i < results.size(); ++i) {
    const uintptr_t start = StartOf(results[i]);
    const auto holds_it = [&](const XTensor& x) {
      return start >= StartOf(x) && start < StartOf(x) + BytesOf(x);
    };
    if (start != StartOf(tensors_.at(i)) && std::ranges::any_of(tensors_, holds_it))
      results[i] = CopyTo(results[i], results[i].device());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const XTensor& to = tensors_[i];
    if (to.size() > 0 && StartOf(results[i]) != StartOf(to))
      CopyBytes(DataToChange(to), to.device(), DataOf(results[i]), results[i].device(),
                BytesOf(to));
  }
}

OwnCacheScope::OwnCacheScope(bool is_on)
    : was_on_(std::exchange(uses_own_cache, uses_own_cache || is_on)) {}
OwnCacheScope::~OwnCacheScope() { uses_own_cache = was_on_; }

}  // namespace sheaf::detail
