// The gradients of a call, for a library with an autograd of its own.
#pragma once

#include "call.h"

namespace sheaf::python {

/// A bit for each of a call's arrays.
using Wanted = uint64_t;

/// Evaluates the call, and then takes gradients once for each stage: those of the results so far,
/// for the arrays that it wants. Their seeds follow the call's own arrays, a stage after the other;
/// an undefined one is zeros.
Tensors Derive(const Call& call, Tensors arrays, const std::vector<Wanted>& stages);

/// What an evaluation keeps, so that its first gradients need not repeat it.
class Tape {
 public:
  /// Evaluates the call into `results`.
  Tape(const Call& call, Tensors arrays, Wanted wanted, Tensors& results);

  /// Whether `arrays` lie where the call's did, which the tape reads. Undefined ones are not read.
  bool Fits(const Tensors& arrays) const;

  /// For the wanted arrays, in order. It can be called once.
  Tensors Gradients(const XTensor& seed) const;

 private:
  Tensors arrays_;
  Wanted wanted_;
  XTensor root_;
};

}  // namespace sheaf::python
