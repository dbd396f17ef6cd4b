// The first reading of the bags' files.
#pragma once

#include <ostream>

#include "mil/data/dataset.h"

namespace mil {

/// Deals the bags out. Each file is read by its owner, to check it, and as many are kept as
/// `options` allow. Every rank then knows the width, which stays 0 without any rows, and each bag's
/// size.
void SurveyFiles(Dataset& data, const ReadOptions& options, std::ostream& notes);

}  // namespace mil
