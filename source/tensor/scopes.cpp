#include "sheaf/tensor/scopes.h"

#include <utility>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/fail.h"

namespace sheaf {
namespace {

thread_local constinit bool deferring = false;
thread_local constinit const detail::StreamScope* innermost = nullptr;

}  // namespace

DeferChecks::DeferChecks() : was_deferring_(std::exchange(deferring, true)) {}
DeferChecks::~DeferChecks() { deferring = was_deferring_; }

OnStream::OnStream(Device device, void* stream, Allocator allocator) {
  if (!device.is_cuda()) detail::Fail("OnStream", "the CPU has no streams");
  scope_ = std::make_unique<detail::StreamScope>(
      detail::StreamScope{device, stream, std::move(allocator), {}, innermost});
  scope_->timeline = detail::BackendOf(device).OpenStream(stream);
  innermost = scope_.get();
}

OnStream::~OnStream() {
  innermost = scope_->outer;
  detail::BackendOf(scope_->device).CloseStream(*scope_->timeline);
}

namespace detail {

bool DefersChecks() { return deferring; }

const StreamScope* ScopeOf(Device device) {
  const StreamScope* scope = innermost;
  while (scope != nullptr && scope->device != device) scope = scope->outer;
  return scope;
}

TimelinePtr CaptureOf(Device device) {
  if (ScopeOf(device) == nullptr) return nullptr;
  TimelinePtr current = BackendOf(device).Current();
  return current->is_capture() ? current : nullptr;
}

void RefuseCapture(const char* operation, Device device, const char* what) {
  if (CaptureOf(device))
    Fail(operation, "the stream is being captured, and a replay cannot ", what);
}

}  // namespace detail
}  // namespace sheaf
