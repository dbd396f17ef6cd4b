#include "sheaf/operations/options.h"

#include <algorithm>
#include <array>

#include "sheaf/operations/operation.h"
#include "sheaf/tensor/fail.h"

namespace sheaf::operations {
namespace {

/// The enumerator that is named `word`; `names` are in the order of the enumerators.
template <class Enum>
Enum Named(const char* what, std::string_view word, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, word);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string all;
  for (const std::string_view name : names) all.append(all.empty() ? "" : ", ").append(name);
  detail::Fail(what, '"', word, "\" is not one of ", all);
}

template <class T, auto field>
void Set(Options& options, const Value& value) {
  options.*field = std::get<T>(value);
}

template <auto field>
void SetNumber(Options& options, const Value& value) {
  const auto* const whole = std::get_if<int64_t>(&value);
  options.*field = whole ? Scalar(*whole) : Scalar(std::get<double>(value));
}

void SetMethod(Options& options, const Value& value) {
  options.method = Named<QuantileMethod>(
      "method", std::get<std::string>(value),
      {"linear", "lower", "higher", "nearest", "midpoint", "weibull", "inverted_cdf"});
}

void SetTies(Options& options, const Value& value) {
  options.ties = Named<RankMethod>("method", std::get<std::string>(value),
                                   {"average", "min", "max", "dense", "ordinal"});
}

void SetReductions(Options& options, const Value& value) {
  using enum Reduction;
  constexpr std::array kSeveral = {Sum, Mean, Max, Min, Variance, Std, Median, Count};
  for (const std::string& word : std::get<std::vector<std::string>>(value)) {
    options.reductions.push_back(kSeveral.at(Named<size_t>(
        "reductions", word, {"sum", "mean", "max", "min", "var", "std", "median", "count"})));
  }
}

void SetReduce(Options& options, const Value& value) {
  options.reduce = &OperationNamed(std::get<std::string>(value));
}

void SetKind(Options& options, const Value& value) {
  options.kind = Named<EdgeScore>("kind", std::get<std::string>(value), {"dot", "gat", "gatv2"});
}

void SetLoops(Options& options, const Value& value) {
  options.loops = Named<Loops>("loops", std::get<std::string>(value), {"keep", "add", "replace"});
}

void SetType(Options& options, const Value& value) {
  options.dtype = Named<Type>("dtype", std::get<std::string>(value),
                              {"float32", "float64", "float16", "bfloat16"});
}

}  // namespace

const Option& OptionNamed(std::string_view name) {
  using enum Option::Kind;
  static const auto* const all =
      new std::vector<Option>{{"keepdims", Flag, Set<bool, &Options::keepdims>, false},
                              {"skip_nan", Flag, Set<bool, &Options::skip_nan>, false},
                              {"descending", Flag, Set<bool, &Options::descending>, false},
                              {"smallest", Flag, Set<bool, &Options::smallest>, false},
                              {"reverse", Flag, Set<bool, &Options::reverse>, false},
                              {"causal", Flag, Set<bool, &Options::causal>, false},
                              {"normalize", Flag, Set<bool, &Options::normalize>, false},
                              {"average", Flag, Set<bool, &Options::average>, false},
                              {"truncates", Flag, Set<bool, &Options::truncates>, false},
                              {"empty", Number, SetNumber<&Options::empty>},
                              {"span", Number, SetNumber<&Options::span>},
                              {"correction", Real, Set<double, &Options::correction>, 0.0, "ddof"},
                              {"p", Real, Set<double, &Options::p>, 2.0},
                              {"scale", Real, Set<double, &Options::scale>},
                              {"slope", Real, Set<double, &Options::slope>},
                              {"q", Real, Set<double, &Options::q>},
                              {"qs", Reals, Set<std::vector<double>, &Options::qs>, {}, "q"},
                              {"method", Word, SetMethod},
                              {"ties", Word, SetTies, std::string("average")},
                              {"reductions", Words, SetReductions},
                              {"reduce", Word, SetReduce},
                              {"kind", Word, SetKind, std::string("dot")},
                              {"loops", Word, SetLoops, std::string("keep")},
                              {"dtype", Word, SetType},
                              {"epsilon", Real, Set<double, &Options::epsilon>, Options().epsilon},
                              {"k", Count, Set<Length, &Options::k>},
                              {"dim", Count, Set<Length, &Options::dim>},
                              {"size", Count, Set<Length, &Options::size>},
                              {"rows", Count, Set<Length, &Options::rows>}};
  const auto found = std::ranges::find(*all, name, &Option::name);
  if (found == all->end()) detail::Fail(name, "there is no such option");
  return *found;
}

std::vector<const Option*> Takes(std::initializer_list<std::string_view> names) {
  std::vector<const Option*> options;
  for (const std::string_view name : names) options.push_back(&OptionNamed(name));
  return options;
}

}  // namespace sheaf::operations
