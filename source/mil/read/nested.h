// Samples that are trees: JSON, linked tables, a table for each bag, or fields beside bags' files.
#pragma once

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/options.h"

namespace sheaf::mil {

/// Whether a file's `text` is to be read so, with these options.
bool IsNested(std::string_view path, std::string_view text, const ReadOptions& options);

/// With files of matrices, the bags have no rows yet.
Cohort ReadNested(const std::string& path, std::string text, const ReadOptions& options,
                  Notices& notices);

/// A bag without a label for each table in a folder.
Cohort ReadTables(const std::string& folder, const ReadOptions& options, Notices& notices);

/// The file that a link such as `events.csv:stay_id` names.
std::string FileOfLink(const std::string& link);

}  // namespace sheaf::mil
