// How a file was understood.
#pragma once

#include "mil/results.h"

namespace sheaf::mil {

/// How many bags, instances and features there are.
Results Describe(const Cohort& data);

/// One line, with the counts and the columns of the bag and the label.
std::string Overview(const Cohort& data);

/// The format, the columns and the bags' sizes.
Results DescribeLayout(const Cohort& data);

/// How many bags each part of each split has.
Results DescribeSplits(const Cohort& data);

/// The classes with their counts, or the range of the labels.
Results DescribeTasks(const Problem& problem);

}  // namespace sheaf::mil
