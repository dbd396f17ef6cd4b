// The first reading of the bags' files.
#pragma once

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/options.h"

namespace sheaf::mil {

/// Deals the bags out. Each file is read by its owner, to check it, and as many are kept as
/// `options` allow. Every rank then knows the width, which stays 0 without any rows, the encoder,
/// and each bag's size. All the files that cannot be used are refused in one message.
/// With `drops_models`, a bag whose file holds a model is removed instead, and its path returned.
std::vector<std::string> SurveyFiles(Cohort& data, const ReadOptions& options, bool drops_models,
                                     Notices& notices);

}  // namespace sheaf::mil
