// How a gradient reuses a forward pass when nothing but tensors can get from one to the other, as
// in a compiled program.
//
// The operation is evaluated and recorded twice. The first time, what its rules read is made in one
// block of memory, the stash. The second time, the same steps find it there and launch nothing, so
// that evaluation only rebuilds the links. A step that does not go through FillSaved or MakeValues,
// or for which the stash has no room, simply runs both times.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "sheaf/tensor/state.h"

namespace sheaf::detail {

/// The tensors that a step fills for a rule to read. Undefined ones are passed over.
using SavedByStep = std::initializer_list<XTensor*>;

/// A scope in which this thread's operations fill a stash, or read one.
class Stash {
 public:
  /// Each tensor starts at a multiple of so many bytes.
  static constexpr int64_t kAlignment = 16;

  /// What becomes of the values that steps make.
  enum class Values {
    Unread,   ///< They only go into the result, and no rule reads them.
    Stashed,  ///< They are copied to the stash.
    Result    ///< There is one step, whose values are the result, and the caller keeps that.
  };

  /// A step's part of the stash.
  struct Share {
    bool is_done = false;
    XTensor values = {};  ///< If it is done; or else where a copy of them belongs, if anywhere.
  };

  /// A scope whose steps run both times, so that their values can be read.
  class Pause {
   public:
    Pause() : paused_(std::exchange(current_, nullptr)) {}
    ~Pause() { current_ = paused_; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Stash* paused_;
  };

  Stash(XTensor memory, bool is_filled, Values values, XTensor result = {});
  ~Stash();
  Stash(const Stash&) = delete;
  Stash& operator=(const Stash&) = delete;

  static Stash* Current() { return current_; }

  /// Moves `saved` into the stash. A step without values has no `shape`.
  Share Place(SavedByStep saved, const Shape* shape = nullptr, DataType dtype = {});

  /// A tensor that stands for one whose elements nothing depends on.
  XTensor Unread(const Shape& shape, DataType dtype);
  bool IsUnread(const XTensor& x) const;

  /// Zeroes what no step has taken, so that equal calls give equal stashes.
  void ClearRest();

  /// How many steps of this thread have found no room.
  static int64_t misses() { return misses_; }

 private:
  XTensor Carve(const Shape& shape, DataType dtype);
  void ClearUpTo(int64_t end);

  static inline thread_local constinit Stash* current_ = nullptr;
  static inline thread_local constinit int64_t misses_ = 0;

  XTensor memory_;
  bool is_filled_;
  bool is_clear_ = false;
  Values values_;
  XTensor result_;
  int64_t used_ = 0;
  std::vector<XTensor> unread_;
  Stash* outer_;
};

/// Calls `fill`, unless a stash holds what it writes. The handles may change before that.
template <class Fill>
void FillSaved(SavedByStep saved, const Fill& fill) {
  if (Stash::Current() == nullptr || !Stash::Current()->Place(saved).is_done) fill();
}

/// The same for a `make` that also returns an operation's values, of this shape and type. They may
/// be garbage, so they must not be read, except by the rules of an operation that says so in
/// operations/table.cpp.
template <class Make>
XTensor MakeValues(const Shape& shape, DataType dtype, SavedByStep saved, const Make& make) {
  if (Stash::Current() == nullptr) return make();
  const Stash::Share share = Stash::Current()->Place(saved, &shape, dtype);
  if (share.is_done) return share.values;
  XTensor values = make();
  if (share.values.defined()) CopyElements(share.values, values);
  return values;
}

}  // namespace sheaf::detail
