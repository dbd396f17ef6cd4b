#pragma once

#include <iosfwd>
#include <string>

#include "mil/dataset.h"

namespace mil {

/// Reads `label,bag,features...` or UCI's Musk layout, `bag,instance,features...,label`. Whatever
/// is skipped or settled on the way is said on `notes`. Throws InputError.
Dataset ReadDataset(const std::string& path, std::ostream& notes);

}  // namespace mil
