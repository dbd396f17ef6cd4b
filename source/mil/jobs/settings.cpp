#include "sheaf/mil/jobs/settings.h"

#include <algorithm>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// The values that a numeric option may have.
template <class T>
struct Bounds {
  T low, high;
};

constexpr Bounds<int64_t> kRowBounds = {1, 1'000'000'000}, kRunBounds = {1, 100'000},
                          kWidthBounds = {1, 16384}, kEnsembleBounds = {1, 100},
                          kFoldBounds = {2, 100'000}, kRepeatBounds = {1, 1000},
                          kBootstrapBounds = {0, 100'000};
constexpr Bounds<double> kDropoutBounds = {0, 0.95}, kShareBounds = {0, 1},
                         kRateBounds = {1e-12, 1}, kDecayBounds = {0, 100};

template <class T>
void CheckWithin(const char* name, std::optional<std::type_identity_t<T>> value,
                 const Bounds<T>& bounds) {
  if (value && !(*value >= bounds.low && *value <= bounds.high))
    throw InputError(Text(Setting{name}, ": ", *value, " is not a number from ", bounds.low, " to ",
                          bounds.high));
}

void CheckEach(const TrainOptions& options) {
  CheckAmong("recipe", options.recipe, RecipeNames());
  for (const std::string& pool : options.pool)
    CheckAmong("pool", pool.empty() ? "\"\"" : pool, PoolNames());
  CheckAmong("extremes", options.extremes, {kExtremesNames.begin(), kExtremesNames.end()});
  CheckAmong("precision", options.precision, {"fp32", "bf16"});
  CheckAmong("parts", options.parts, {kPartsNames.begin(), kPartsNames.end()});
  if (options.hidden.empty()) throw InputError(Text(Setting{"hidden"}, " gives no layer"));
  for (const int64_t width : options.hidden) CheckWithin("hidden", width, kWidthBounds);
  CheckWithin("dropout", options.dropout, kDropoutBounds);
  CheckWithin("input_dropout", options.input_dropout, kDropoutBounds);
  CheckWithin("centring", options.centring, kShareBounds);
  CheckWithin("ensemble", options.ensemble, kEnsembleBounds);
  CheckWithin("epochs", options.epochs, kRunBounds);
  CheckWithin("learning_rate", options.learning_rate, kRateBounds);
  CheckWithin("weight_decay", options.weight_decay, kDecayBounds);
  CheckWithin("batch_bags", options.batch_bags, kRowBounds);
  CheckWithin("batch_rows", options.batch_rows, kRowBounds);
  CheckWithin("sample_rows", options.sample_rows, kRowBounds);
  CheckWithin("patience", options.patience, kRunBounds);
}

void CheckTogether(const TrainOptions& options, const Recipe& recipe) {
  if (options.dropout > 0 && options.hidden.size() < 2)
    throw InputError(Text(Setting{"dropout"}, ": it acts between layers, and ", Setting{"hidden"},
                          " gives only one"));
  const bool sums = DefaultVariant(recipe, {Task{}}).Of(recipe).architecture.Pools("sum");
  if (options.sample_rows && sums)
    throw InputError(Text(Setting{"sample_rows"}, ": the pooling sum needs all of a bag's rows"));
  if (options.tune && !options.recipe.empty())
    throw InputError(Text(Setting{"recipe"}, " excludes ", Setting{"tune"}));
  if (options.parts == "ridge" && (options.tune || options.patience))
    throw InputError(Text(Setting{options.tune ? "tune" : "patience"}, " is for a network, which ",
                          Setting{"parts", "ridge"}, " leaves out"));
  if (options.patience && !options.early_stopping)
    throw InputError(Text(Setting{"patience"}, " needs ", Setting{"early_stopping"}));
}

void SetThreshold(std::string_view text, Recipe& recipe) {
  constexpr std::string_view kWanted = "sensitivity=";
  const bool is_chosen = text.starts_with(kWanted);
  const double share = ParseNumber(text.substr(is_chosen ? kWanted.size() : 0)).value_or(NAN);
  if (!(share > 0 && share < 1))
    throw InputError(Text(Setting{"threshold"}, ": ", Quoted(text),
                          " is neither a probability such as 0.3 nor a sensitivity such as "
                          "sensitivity=0.95; both lie between 0 and 1"));
  if (is_chosen && !recipe.calibrates)
    throw InputError(Text(Setting{"threshold"},
                          ": a sensitivity needs the inner folds of calibration, which is off"));
  (is_chosen ? recipe.sensitivity : recipe.threshold) = share;
}

}  // namespace

std::vector<std::string> RecipeNames() {
  std::vector<std::string> names;
  for (const Variant& variant : Variants()) names.emplace_back(variant.name);
  return names;
}

Recipe RecipeOf(const TrainOptions& options) {
  CheckEach(options);
  Recipe recipe;
  Architecture& architecture = recipe.architecture;
  recipe.variant = options.recipe;
  recipe.chosen = {.pools = !options.pool.empty(),
                   .centring = options.centring.has_value(),
                   .input_dropout = options.input_dropout.has_value(),
                   .extremes = !options.extremes.empty(),
                   .epochs = options.epochs.has_value(),
                   .learning_rate = options.learning_rate.has_value(),
                   .precision = !options.precision.empty()};
  if (recipe.chosen.pools) {
    architecture.pools = PoolNames();
    std::erase_if(architecture.pools, [&](const std::string& pool) {
      return std::ranges::count(options.pool, pool) == 0;
    });
  }
  architecture.hidden = options.hidden;
  architecture.dropout = options.dropout.value_or(architecture.dropout);
  architecture.input_dropout = options.input_dropout.value_or(architecture.input_dropout);
  architecture.centring = options.centring.value_or(architecture.centring);
  architecture.members = options.ensemble;
  recipe.extremes = ExtremesNamed(options.extremes).value_or(recipe.extremes);
  recipe.limits = {options.batch_bags.value_or(recipe.limits.bags), options.batch_rows,
                   options.sample_rows.value_or(recipe.limits.sample)};
  recipe.epochs = options.epochs.value_or(recipe.epochs);
  recipe.patience = options.patience.value_or(0);
  recipe.learning_rate = options.learning_rate.value_or(recipe.learning_rate);
  recipe.weight_decay = options.weight_decay.value_or(recipe.weight_decay);
  recipe.balance = options.balance;
  recipe.is_mixed = options.precision == "bf16";
  recipe.tunes = options.tune;
  recipe.calibrates = options.calibration;
  recipe.stops_survival = options.early_stopping;
  recipe.seed = options.seed;
  if (!options.threshold.empty()) SetThreshold(options.threshold, recipe);
  CheckTogether(options, recipe);
  return recipe;
}

void SuitToData(const TrainOptions& options, const Cohort& data, Recipe& recipe, Notices& notices) {
  const bool blends = data.has_trees() || (options.pool.empty() && options.calibration);
  recipe.parts =
      options.parts.empty()
          ? (blends ? Parts::Both : Parts::Network)
          : static_cast<Parts>(std::ranges::find(kPartsNames, options.parts) - kPartsNames.begin());
  if (data.has_trees() && data.has_matrix() && recipe.parts == Parts::Network)
    notices.Warn("unused_fields", "with ", Setting{"parts", "network"},
                 " the model sees only the instances, and none of the bags' fields or lists");
  if (data.has_matrix()) return;
  for (const auto& [name, is_given] : {std::pair("recipe", !options.recipe.empty()),
                                       {"tune", options.tune},
                                       {"pool", !options.pool.empty()},
                                       {"centring", options.centring.has_value()},
                                       {"extremes", !options.extremes.empty()},
                                       {"sample_rows", options.sample_rows.has_value()}}) {
    if (is_given)
      Place{data.path}.Refuse(Setting{name},
                              " is for a matrix of instances, which nested samples lack");
  }
  recipe.variant = NestedVariant().name;
  // An epoch keeps to some dozens of steps, until batches are large enough to be quick. A small
  // cohort gets more epochs, since a cause deep in a tree takes many steps to find.
  constexpr int64_t kSteps = 40, kMostBags = 64, kVisits = 30'000, kMostEpochs = 40;
  constexpr double kWeightDecay = 0.5;
  recipe.weight_decay = options.weight_decay.value_or(kWeightDecay);
  if (!std::exchange(recipe.chosen.epochs, true))
    recipe.epochs =
        static_cast<int>(std::clamp<int64_t>(kVisits / data.size(), recipe.epochs, kMostEpochs));
  if (!options.batch_bags)
    recipe.limits.bags = std::clamp(data.size() / kSteps, recipe.limits.bags, kMostBags);
}

void CheckOptions(const FoldOptions& options) {
  CheckWithin("folds", options.folds, kFoldBounds);
  CheckWithin("repeats", options.repeats, kRepeatBounds);
  CheckWithin("bootstrap", options.bootstrap, kBootstrapBounds);
}

void CheckOptions(const PredictOptions& options) {
  CheckWithin("reasons", options.reasons, Bounds<int64_t>{0, kRowBounds.high});
  CheckWithin("batch_rows", options.batch_rows, kRowBounds);
  CheckWithin("bootstrap", options.bootstrap, kBootstrapBounds);
}

}  // namespace sheaf::mil
