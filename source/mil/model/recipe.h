// Everything that decides what is learnt, and the named variants of it.
#pragma once

#include "sheaf/mil/model/batches.h"
#include "sheaf/mil/model/network.h"
#include "sheaf/mil/model/scaling.h"

namespace sheaf::mil {

/// Which of a model's parts answer.
enum class Parts { Both, Network, Ridge };

inline constexpr std::array kPartsNames = {"both", "network", "ridge"};

struct Recipe {
  /// Which settings the user has chosen. No variant changes those.
  struct Chosen {
    bool pools = false, centring = false, input_dropout = false, extremes = false, epochs = false,
         learning_rate = false, precision = false;
  };

  /// Whether inner folds of the training bags choose the last epoch.
  bool StopsEarly(const Tasks& tasks) const {
    return stops_survival && tasks[0].is_survival && patience == 0 && parts != Parts::Ridge;
  }

  Parts parts = Parts::Network;
  Architecture architecture;
  Extremes extremes = Extremes::Compress;
  BatchLimits limits;
  int epochs = 20;
  /// Unless it is 0, training ends after so many epochs that validate no better.
  int patience = 0;
  double learning_rate = 4e-3;
  double weight_decay = 0.05;
  /// The first layer's weights start at this share of their usual size, so that more of them is
  /// learnt.
  double first_weights = 0.5;
  bool balance = false;   ///< Whether each class weighs the same, whatever its number of bags.
  bool is_mixed = false;  ///< Whether training multiplies in BFloat16.
  bool tunes = false;     ///< Whether validation chooses the variant.
  bool calibrates = true;
  bool stops_survival = true;  ///< Before it overfits.
  /// For two classes, either Task::threshold or the sensitivity for which inner folds choose it.
  std::optional<double> threshold, sensitivity;
  uint64_t seed = 0;
  Chosen chosen;
  std::string variant;  ///< The one that the user has named, if any.
};

struct Variant {
  /// `recipe`, with these settings for those that the user has not chosen.
  Recipe Of(Recipe recipe) const;

  const char* name;
  std::vector<std::string> pools;
  double centring;
  double input_dropout = Architecture().input_dropout;
  Extremes extremes = Recipe().extremes;
  int epochs = Recipe().epochs;
  double learning_rate = Recipe().learning_rate;
  double first_weights = Recipe().first_weights;
  bool weighs_by_width = Architecture().weighs_by_width;
};

/// Those that a user or tuning can choose.
const std::vector<Variant>& Variants();

/// Any that a checkpoint may name; null if there is none.
const Variant* VariantNamed(std::string_view name);

/// The one that the user has named, or else the usual one for the tasks.
const Variant& DefaultVariant(const Recipe& recipe, const Tasks& tasks);

/// The only one for samples without a matrix.
const Variant& NestedVariant();

/// That of format 1's checkpoints.
const Variant& FirstVariant();

std::string InputDropoutOf(const Recipe& recipe);

/// A recipe's variable settings in words.
std::string SettingsOf(const Recipe& recipe, const Tasks& tasks);

}  // namespace sheaf::mil
