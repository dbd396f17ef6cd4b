// A fold column that says train, val and test. Nothing is learnt from the last two.
#pragma once

#include <ostream>

#include "mil/data/dataset.h"

namespace mil {

enum class Part { Training, Validation, Test };

std::optional<Part> PartNamed(std::string_view name);

/// Whether the fold column names parts. Refuses one that names only some bags' parts, or that
/// divides a group.
bool HasSplit(const Dataset& data);

/// If there is a fold column, these keep the bags that a command may use, and say so in `notes`.
/// The bags that are scored are those for testing, or if there are none those for validation.
/// Only cross-validation can do without a split.
void KeepBagsToTrain(Dataset& data, std::ostream& notes);
void KeepBagsToScore(Dataset& data, std::ostream& notes);
void KeepBagsToCrossValidate(Dataset& data, std::ostream& notes);

}  // namespace mil
