// How a file was understood, and what in it could make a score mislead.
#pragma once

#include <nlohmann/json.hpp>

#include "mil/data/task.h"

namespace mil {

/// One line, with the counts and the columns of the bag and the label.
std::string Overview(const Dataset& data);

/// The format, the columns and the bags' sizes.
nlohmann::ordered_json DescribeLayout(const Dataset& data);

/// The classes with their counts, or the range of the labels.
nlohmann::ordered_json DescribeTask(const Problem& problem);

/// Features that look like an id or like a copy of the label, and columns that look like groups.
std::vector<std::string> Warnings(const Problem& problem);

/// Advice to pass --balance, if a class has under a third of an even share of the bags.
std::optional<std::string> RareClassNote(const Problem& problem);

}  // namespace mil
