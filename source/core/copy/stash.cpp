#include "sheaf/core/copy/stash.h"

#include <algorithm>
#include <utility>

#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/kernel/launch.h"

namespace sheaf::detail {
namespace {

constexpr int64_t kSmall = 1 << 12;

int64_t NextStart(int64_t used) { return CeilDiv(used, Stash::kAlignment) * Stash::kAlignment; }

}  // namespace

Stash::Stash(XTensor memory, bool is_filled, Values values, XTensor result)
    : memory_(std::move(memory)),
      is_filled_(is_filled),
      values_(values),
      result_(std::move(result)),
      outer_(current_) {
  // One launch then does for all the gaps.
  if (BytesOf(memory_) <= kSmall) {
    ClearRest();
    used_ = 0;
    is_clear_ = true;
  }
  current_ = this;
}

Stash::~Stash() { current_ = outer_; }

Stash::Share Stash::Place(SavedByStep saved, const Shape* shape, DataType dtype) {
  const bool keeps_values = shape != nullptr && values_ == Values::Stashed;
  const bool lends_result = shape != nullptr && values_ == Values::Result && is_filled_;
  int64_t end = keeps_values ? NextStart(used_) + shape->size() * SizeOf(dtype) : used_;
  for (const XTensor* x : saved) end = x->defined() ? NextStart(end) + BytesOf(*x) : end;
  const bool lacks_result = lends_result && (!result_.defined() || result_.dtype() != dtype ||
                                             result_.size() != shape->size());
  if (end > BytesOf(memory_) || lacks_result) {
    ++misses_;
    return {};
  }
  Share share{is_filled_, keeps_values ? Carve(*shape, dtype) : XTensor()};
  for (XTensor* x : saved) {
    if (x->defined()) *x = Carve(x->shape(), x->dtype());
  }
  if (shape != nullptr && is_filled_ && !keeps_values)
    share.values = lends_result ? View(result_, *shape) : Unread(*shape, dtype);
  return share;
}

XTensor Stash::Carve(const Shape& shape, DataType dtype) {
  ClearUpTo(NextStart(used_));
  const TensorState& all = TensorState::Of(memory_);
  XTensor part = TensorState::Make(shape, dtype, all.device, all.storage,
                                   static_cast<char*>(all.data) + used_);
  used_ += BytesOf(part);
  return part;
}

void Stash::ClearUpTo(int64_t end) {
  if (end > used_ && !is_filled_ && !is_clear_) {
    LaunchLoop(
        memory_.device(),
        FillKernel{static_cast<char*>(DataOf(memory_)) + used_, DataType::Bool, end - used_, {}});
  }
  used_ = end;
}

void Stash::ClearRest() { ClearUpTo(BytesOf(memory_)); }

XTensor Stash::Unread(const Shape& shape, DataType dtype) {
  return Detach(unread_.emplace_back(Empty(shape, dtype, memory_.device())));
}

bool Stash::IsUnread(const XTensor& x) const {
  return std::ranges::any_of(unread_, [&](const XTensor& each) {
    return TensorState::Of(each).storage == TensorState::Of(x).storage;
  });
}

}  // namespace sheaf::detail
