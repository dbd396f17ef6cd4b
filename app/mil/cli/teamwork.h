// What is checked and said when several ranks share a command.
#pragma once

#include "mil/model/batches.h"

namespace mil {

/// Refuses input that only one rank would get.
void CheckEachRankCanRead(const std::string& path, const Ranks& ranks);

/// Refuses bags that the ranks have read differently.
void RequireSameData(Dataset& data, const Ranks& ranks);

/// Advice on larger batches, if a step has fewer bags than there are ranks.
std::optional<std::string> IdleRanksNote(const Dataset& data, const BatchLimits& limits);

}  // namespace mil
