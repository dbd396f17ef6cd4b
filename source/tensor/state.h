// The inside of an XTensor, for the library's own operations.
#pragma once

#include <memory>
#include <vector>

#include "sheaf/tensor/profiler.h"
#include "sheaf/tensor/storage.h"
#include "sheaf/tensor/types.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

struct TensorState {
  /// The state behind a defined handle.
  static TensorState& Of(const XTensor& x) {
    if (!x.state_) Fail("XTensor", "the tensor is undefined");
    return *x.state_;
  }

  /// Uninitialised memory, or with `storage` a view that starts at `data`.
  static XTensor Make(const Shape& shape, DataType dtype, Device device,
                      std::shared_ptr<Storage> storage = {}, void* data = nullptr);

  static int64_t HandlesOf(const XTensor& x) { return x.state_.use_count(); }

  /// Whether nothing but this handle can see the memory.
  static bool IsSoleOwner(const XTensor& x) {
    return x.state_.use_count() == 1 && x.state_->storage.use_count() == 1 &&
           !x.state_->storage->is_borrowed();
  }

  Shape shape;
  DataType dtype = DataType::Float32;
  Device device = Device::Cpu();
  std::shared_ptr<Storage> storage;
  void* data = nullptr;

  /// The operation that copied these elements out of a tensor that it could be taken to alias.
  const char* copied_by = nullptr;
  /// The custom operation to which this handle is lent, and which may not write through it.
  const char* lent_to = nullptr;

  /// This is the seed that a pass made for a root of one number.
  bool is_one = false;

  /// A module has registered this handle as a parameter.
  bool is_parameter = false;

  bool requires_grad = false;
  XTensor grad;
  XTensor sparse_rows;  ///< If this is a sparse gradient, the rows of its tensor that it holds.
  std::shared_ptr<XLink> link;
  uint64_t linked_version = 0;  ///< The storage's version when `link` was recorded.
};

/// An undefined tensor, to stand for one that is not needed.
const XTensor& Nothing();

/// The address, for work that this thread is about to queue.
inline void* DataOf(const XTensor& x, Access access = Access::Read) {
  const TensorState& state = TensorState::Of(x);
  if (state.device.is_cuda()) state.storage->Use(access);
  return state.data;
}

[[noreturn]] void RefuseWrite(const char* operation, const XTensor& x);

/// Refuses a tensor on const memory.
inline void CheckWritable(const char* operation, const XTensor& x) {
  if (TensorState::Of(x).storage->is_read_only()) RefuseWrite(operation, x);
}

/// The address for overwriting elements that others may have read.
inline void* DataToChange(const XTensor& x) {
  CheckWritable("XTensor", x);
  return DataOf(x, Access::Change);
}

inline void* DataOrNull(const XTensor& x) { return x.defined() ? DataOf(x) : nullptr; }
inline int64_t BytesOf(const XTensor& x) { return x.size() * SizeOf(x.dtype()); }

inline XTensor Empty(const Shape& shape, DataType dtype, Device device) {
  return TensorState::Make(shape, dtype, device);
}

inline XTensor EmptyLike(const XTensor& x) { return Empty(x.shape(), x.dtype(), x.device()); }

/// The memory of `x` from element `first` on, under another shape and with no link.
XTensor View(const XTensor& x, const Shape& shape, int64_t first = 0);

/// A copy of `x` on `device`, with no link.
XTensor CopyTo(const XTensor& x, Device device);

/// Copies the elements of `from` over those of `to`, on any two devices.
void CopyElements(const XTensor& to, const XTensor& from);

/// Notes that `copy` is not the alias that its operation gives in other libraries.
inline XTensor CopiedBy(const char* operation, XTensor copy) {
  TensorState::Of(copy).copied_by = operation;
  return copy;
}

/// Tells Backward that the elements of `x`, and of its aliases, are no longer what they were.
inline void MarkChanged(const XTensor& x) { TensorState::Of(x).storage->MarkChanged(); }

}  // namespace sheaf::detail
