// The options of all operations. Each has one name, one kind and one default, wherever it occurs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sheaf/core/edges/edges.h"
#include "sheaf/core/order/rank.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/operations/array.h"
#include "sheaf/operations/length.h"

namespace sheaf::operations {

struct Operation;

/// Their values, under their names.
struct Options {
  bool keepdims = false;
  bool skip_nan = false;
  bool descending = false;
  bool smallest = false;
  bool reverse = false;
  bool causal = false;
  bool normalize = false;
  bool average = false;
  bool truncates = false;  ///< A scatter rounds a mean of integers towards 0, and not down.
  std::optional<Scalar> empty = {};
  std::optional<Scalar> span = {};  ///< Of windows.
  double epsilon = 1e-5;
  std::optional<double> correction = {};
  std::optional<double> p = {};
  std::optional<double> scale = {};
  std::optional<double> slope = {};
  std::optional<double> q = {};
  std::optional<std::vector<double>> qs = {};  ///< Several quantiles, along a new first axis.
  std::optional<QuantileMethod> method = {};
  RankMethod ties = RankMethod::Average;
  std::vector<Reduction> reductions = {};
  const Operation* reduce = nullptr;  ///< The row that a scatter runs.
  EdgeScore kind = EdgeScore::Dot;
  Loops loops = Loops::Keep;
  std::optional<Type> dtype =
      {};  ///< A type of floats for the result, in place of the arrays' own.
  Length k = 0;
  Length dim = 0;    ///< Along which a scatter works.
  Length size = 0;   ///< Of bags that are made, or of a scatter's result.
  Length rows = -1;  ///< Of bags that are made; -1 if only the arrays know.
};

/// A value of any option. A Number is an int64_t or a double.
using Value = std::variant<std::monostate, bool, int64_t, double, Length, std::string,
                           std::vector<double>, std::vector<std::string>>;

/// The description of one.
struct Option {
  enum class Kind { Flag, Number, Real, Count, Word, Reals, Words };

  std::string_view name;
  Kind kind;
  /// Takes a value of its kind, and refuses a word that it does not know.
  void (*set)(Options& options, const Value& value);
  Value preset = {};  ///< What it amounts to if it is not given, where a value can say so.
  std::string_view alias = {};  ///< Another name that users may give it.
};

/// The option of that name, which must exist.
const Option& OptionNamed(std::string_view name);

/// The options of these names, for a row that takes them.
std::vector<const Option*> Takes(std::initializer_list<std::string_view> names);

}  // namespace sheaf::operations
