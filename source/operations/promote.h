// Brings arrays of any types to those that an operation takes, and its result back.
#pragma once

#include "sheaf/operations/evaluate.h"

namespace sheaf::operations {

/// What the type of a result depends on.
struct OperandTypes {
  /// Takes an array into account; the input comes first.
  void Add(const Parameter& parameter, Type type);

  int count = 0;
  Type input = Type::Int64;
  std::optional<Type> floats = {};  ///< The narrowest type that holds all those that are floats.
  bool has_long = false;
  bool has_float64 = false;
  bool are_alike = true;
};

/// The type of the first result.
Type TypeOfResult(const Operation& operation, const Options& options, const OperandTypes& operands,
                  Type default_float);

/// A tensor for each of the operation's places, with all but the operands in the types that it
/// takes.
Tensors Companions(const Operation& operation, const Arrays& arrays);

/// Evaluates in a type that loses nothing of the arrays, and rounds once.
Arrays Promoted(const Invocation& invocation, Arrays arrays);

}  // namespace sheaf::operations
