// Files that sheaf-mil writes. An empty path is one that was not asked for.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace mil {

/// Before any work is done, refuses an output that cannot be written or would replace an input.
void CheckOutputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs);

/// Replaces the file once `write` has written all of it.
void WriteFile(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace mil
