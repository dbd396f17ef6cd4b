// One description of each operation. table.cpp has them all.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sheaf/operations/options.h"

namespace sheaf::operations {

struct Invocation;
struct Outline;
struct Sketch;
struct Stashing;

using Tensors = std::vector<XTensor>;

/// One of an operation's arrays.
struct Parameter {
  enum class Role {
    Operand,   ///< It takes a common type with the other operands, and can get a gradient.
    Fraction,  ///< Floats of their own type, which can get a gradient.
    Exact      ///< Integers or Booleans, which are only widened.
  };

  std::string_view name;
  Role role = Role::Operand;
  bool is_required = false;
};

/// What an operation works over.
enum class Domain { AxesOrBags, Bags, Nothing };

/// The type of the first result, if the input is not of floats.
enum class Gives {
  Float,    ///< Floats.
  Total,    ///< Int64, or with weights floats.
  Element,  ///< That of the input.
  Rank,     ///< The same if the quantile's method chooses an element, and otherwise floats.
  Index,    ///< Int64 for any input; a position in it.
  Other     ///< What its outline says, for any input.
};

/// How it keeps the digits of Int64 that Float64 would drop.
enum class Digits {
  Rounded,      ///< It need not.
  Linear,       ///< They are reduced apart.
  Differences,  ///< A shift changes nothing, so each slice's greatest value is taken off first.
  OfEach        ///< As each of its reductions does.
};

/// What it does under PyTorch's autocast.
enum class Autocast { Nothing, Widens, Follows };

struct Operation {
  using Reducer = XTensor (*)(const XTensor&, const detail::Axes&, const ReduceOptions&);

  /// The place of that array, or -1.
  int PlaceOf(std::string_view array) const;

  /// A bit for each array that can get a gradient.
  uint64_t Differentiable() const;

  std::string_view name;
  std::string_view function = {};  ///< The C++ function that errors name.
  /// The input is first.
  std::vector<Parameter> arrays;
  std::vector<const Option*> options = {};
  Domain domain = Domain::AxesOrBags;
  /// Only the first can have a gradient. `indices` are positions in the input.
  std::vector<std::string_view> results = {"values"};
  Gives gives = Gives::Float;
  Digits digits = Digits::Rounded;
  Autocast autocast = Autocast::Nothing;

  /// With only its input and without `skip_nan`, its gradient reads no array.
  bool is_linear = false;
  /// Its results have the input's shape, and not one place or a few for each slice.
  bool keeps_shape = false;

  /// For a reduction: how ReduceSegmented knows it, and its function.
  std::optional<Reduction> reduction = {};
  Reducer reduce = nullptr;
  /// For what makes bags. The results are then their tables.
  Segments (*group)(const Invocation&, const Tensors&) = nullptr;
  /// For anything else, or for more than `reduce` gives. The tensors have the types that it takes.
  Tensors (*run)(const Invocation&, const Tensors&) = nullptr;
  /// In place of all those, for a row that runs others: it takes the arrays in their own types.
  Arrays (*evaluate)(const Invocation&, const Arrays&) = nullptr;

  /// Changes the results' outlines from those of a reduction, or of the input if it `keeps_shape`.
  void (*outline)(const Sketch&, std::vector<Outline>&) = nullptr;
  /// Asks for room for what its gradient reads besides the arrays.
  void (*stash)(const Sketch&, Stashing&) = nullptr;
};

/// The table.
const std::vector<Operation>& Operations();

/// The operation of that name, which must exist.
const Operation& OperationNamed(std::string_view name);

}  // namespace sheaf::operations
