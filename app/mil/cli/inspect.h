// How a file was understood.
#pragma once

#include "mil/cli/results.h"

namespace mil {

/// How many bags, instances and features there are.
Results Describe(const Dataset& data);

/// One line, with the counts and the columns of the bag and the label.
std::string Overview(const Dataset& data);

/// The format, the columns and the bags' sizes.
Results DescribeLayout(const Dataset& data);

/// How many bags each part of each split has.
Results DescribeSplits(const Dataset& data);

/// The classes with their counts, or the range of the labels.
Results DescribeTasks(const Problem& problem);

}  // namespace mil
