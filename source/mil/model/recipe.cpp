#include "sheaf/mil/model/recipe.h"

#include <algorithm>

namespace sheaf::mil {

Recipe Variant::Of(Recipe recipe) const {
  Architecture& architecture = recipe.architecture;
  if (!recipe.chosen.pools) architecture.pools = pools;
  // Centring would let each instance see the others, and would take from a total.
  if (!recipe.chosen.centring)
    architecture.centring =
        architecture.Pools("instance") || architecture.Pools("sum") ? 0 : centring;
  if (!recipe.chosen.input_dropout) architecture.input_dropout = input_dropout;
  if (!recipe.chosen.extremes) recipe.extremes = extremes;
  if (!recipe.chosen.epochs) recipe.epochs = epochs;
  if (!recipe.chosen.learning_rate) recipe.learning_rate = learning_rate;
  recipe.first_weights = first_weights;
  architecture.weighs_by_width = weighs_by_width;
  return recipe;
}

const std::vector<Variant>& Variants() {
  static const std::vector<Variant> variants = {
      {"standard", Architecture().pools, Architecture().centring},
      {"shares", {"attention", "mean"}, 0},
      {"totals", {"sum"}, 0}};
  return variants;
}

const Variant* VariantNamed(std::string_view name) {
  if (name == FirstVariant().name) return &FirstVariant();
  if (name == NestedVariant().name) return &NestedVariant();
  const auto at = std::ranges::find_if(
      Variants(), [&](const Variant& variant) { return variant.name == name; });
  return at == Variants().end() ? nullptr : &*at;
}

const Variant& DefaultVariant(const Recipe& recipe, const Tasks& tasks) {
  return *VariantNamed(!recipe.variant.empty() ? recipe.variant
                       : tasks[0].is_survival  ? "shares"
                                               : "standard");
}

const Variant& NestedVariant() {
  static const Variant nested = {
      .name = "nested", .pools = {"max", "mean"}, .centring = 0, .learning_rate = 0.01};
  return nested;
}

const Variant& FirstVariant() {
  static const Variant first = {
      "original", {"attention", "max"}, 0.4, 0, Extremes::Clip, 30, 2e-3, 1, false};
  return first;
}

std::string InputDropoutOf(const Recipe& recipe) {
  const double share = recipe.architecture.input_dropout;
  return Text("input dropout ", recipe.chosen.input_dropout || share == 0 ? "" : "up to ", share);
}

std::string SettingsOf(const Recipe& recipe, const Tasks& tasks) {
  if (recipe.parts == Parts::Ridge) return "ridge on aggregates alone";
  return Text("pooling by ", Joined(recipe.architecture.pools, ","), ", centring ",
              recipe.architecture.centring, ", ", InputDropoutOf(recipe), ", extremes ",
              kExtremesNames[static_cast<int>(recipe.extremes)], ", ",
              recipe.patience > 0 || recipe.StopsEarly(tasks) ? "up to " : "", recipe.epochs,
              " epochs from a rate of ", recipe.learning_rate,
              recipe.parts == Parts::Both ? "; blended with ridge on aggregates" : "");
}

}  // namespace sheaf::mil
