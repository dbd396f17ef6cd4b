// Given folds that are not stratified. One with many bags of a class is scored by a model that saw
// few, so the pooled AUC is too low. Only the scored bags' labels could correct the predictions.
#pragma once

#include "sheaf/mil/score/metrics.h"

namespace sheaf::mil {

/// Warns of that for the `folds` of one repeat, and gives the AUC that is free of it.
void NoteUnevenFolds(const Problem& problem, std::span<const Trial> folds, Notices& notices);

}  // namespace sheaf::mil
