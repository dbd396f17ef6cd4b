// A row of the table of operations, and the ways to make one.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "table/problem.h"

namespace sheaf::test {

/// A Problem as tensors.
struct Call {
  std::vector<XTensor> in;
  std::variant<Everything, int, Dims, Segments> over;
  XTensor mask = {};
  XTensor holes = {};
  bool skips_nan = false;
};

struct Case {
  std::string name;
  std::function<std::vector<Problem>()> problems;
  std::function<XTensor(const Call&)> run;
  std::function<Array(const Problem&)> reference;  ///< Plain loops in double.
  bool integers = false;                           ///< It takes Int32 and Int64 too.
  bool bools = false;
  bool gradient = true;
  bool uses_threads = true;  ///< On the CPU, given enough to do.

  /// The error allowed, in units of the type's epsilon times the result's size. The size is at
  /// least that of the result for absolute values, so that cancellation is allowed for, and
  /// `floor`.
  double ulps = 32;
  double floor = 1e-30;
  /// If the cancellation comes before a function that hides its size: the result before that.
  std::function<Array(const Problem&)> inner_reference = {};

  Case WithIntegers() const { return Changed(&Case::integers, true); }
  Case WithBools() const { return WithIntegers().Changed(&Case::bools, true); }
  Case WithoutThreads() const { return Changed(&Case::uses_threads, false); }
  /// With one more problem, whose only input has this shape.
  Case AlsoOn(const Shape& shape) const;
  Case WithoutGradient() const { return Changed(&Case::gradient, false); }

  Case Within(double units) const { return Changed(&Case::ulps, units); }
  Case CancellingIn(const decltype(reference)& inner) const {
    return Changed(&Case::inner_reference, inner);
  }
  Case Exact() const { return Within(0); }
  Case NearZeroAsNearOne() const { return Changed(&Case::floor, 1.0); }

 private:
  template <class T>
  Case Changed(T Case::*field, const T& value) const {
    Case changed = *this;
    changed.*field = value;
    return changed;
  }
};

const std::vector<Case>& Table();

/// Parts of the table that have files of their own.
std::vector<Case> MathFunctions();
std::vector<Case> Combinations();
std::vector<Case> Bagwise();
std::vector<Case> Recurrences();
std::vector<Case> Rearrangements();
std::vector<Case> Indexing();
std::vector<Case> Images();
std::vector<Case> Attentions();
std::vector<Case> OverEdges();
std::vector<Case> Omissions(const std::vector<Case>& plain);
std::vector<Case> Statistics(const std::vector<Case>& earlier);
std::vector<Case> Layers();
std::vector<Case> RandomDraws();
std::vector<Case> MoreLosses(const std::vector<Case>& earlier);

/// One slice's elements, weights and indices.
struct Sample {
  std::vector<double> x, weights;
  std::vector<int64_t> indices;
};

using Run = std::function<XTensor(const Call&)>;
using Problems = std::function<std::vector<Problem>()>;

Case Unary(const std::string& name, const std::function<XTensor(const XTensor&)>& run,
           const std::function<double(double)>& reference);
Case Binary(const std::string& name,
            const std::function<XTensor(const XTensor&, const XTensor&)>& run,
            const std::function<double(double, double)>& reference);
/// A number for each slice.
Case Reduction(const std::string& name, const Run& run,
               const std::function<double(const Sample&)>& reference,
               const Problems& problems = ReductionProblems);
/// A number for each element of each slice.
Case Transform(const std::string& name, const Run& run,
               const std::function<std::vector<double>(const Sample&)>& reference,
               const Problems& problems = PartitionProblems);

Sample SampleOf(const Problem& problem, const Slice& slice);

/// Calls `function(x, over)`, or over everything `function(x)`.
template <class Function>
Run Overloads(Function function) {
  return [function](const Call& call) {
    return std::visit(
        [&]<class O>(const O& over) -> XTensor {
          if constexpr (std::same_as<O, Everything>) {
            return function(call, call.in[0]);
          } else {
            return function(call, call.in[0], over);
          }
        },
        call.over);
  };
}

/// A Run from an expression in which `x...` stands for the input and what it is reduced over.
#define OVER(...)           \
  ::sheaf::test::Overloads( \
      [=]([[maybe_unused]] const Call& call, const auto&... x) { return __VA_ARGS__; })

/// The same for a function that must be told all the dimensions of a matrix.
Run WithAllDims(const Run& run);
#define ALONG(...) ::sheaf::test::WithAllDims(OVER(__VA_ARGS__))

}  // namespace sheaf::test
