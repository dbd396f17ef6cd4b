// Files that sheaf-mil writes. An empty path is one that was not asked for.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace sheaf::mil {

/// A name for a file that the program has open. /dev/stdout would not do: a container may lack that
/// link, and root would then save a file by its name.
std::string PathOfDescriptor(int descriptor);

/// Whether `path` leads to a pipe, a device or a descriptor, which is written to and not replaced.
bool IsStream(const std::string& path);

/// The absolute path at which the links from `path` end, whether or not a file is there.
std::string Resolved(const std::string& path);

/// Before any work is done, refuses an output that cannot be written, or that is an input or
/// another output under any of its names.
void CheckOutputs(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs);

/// SaveFile, with Ctrl-C held back so that it leaves no temporary file on any file system.
void WriteFile(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace sheaf::mil
