#include "mil/cli/output.h"

#include <sheaf/sheaf.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "mil/data/error.h"

namespace mil {

namespace fs = std::filesystem;

namespace {

/// Whether `path` is a pipe or a device, such as /dev/stdout, which is written to and not replaced.
bool IsStream(const fs::path& path) { return fs::is_other(path) || path.parent_path() == "/dev"; }

fs::path Resolved(const fs::path& path) {
  return IsStream(path) ? path : fs::weakly_canonical(fs::absolute(path));
}

}  // namespace

void CheckOutputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  for (const std::string& output : outputs) {
    if (output.empty() || IsStream(output)) continue;
    const Place place{output};
    const fs::path path = Resolved(output);
    if (fs::is_directory(path)) place.Refuse("this is a folder; name a file to write");
    if (access(path.parent_path().c_str(), W_OK) != 0)
      place.Refuse("its folder cannot be written to: ", std::strerror(errno));
    for (const std::string& input : inputs) {
      if (Resolved(input) == path)
        place.Refuse("this command already uses that file; name another to write");
    }
    inputs.push_back(output);
  }
}

void WriteFile(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (path.empty()) return;
  sheaf::SaveFile(path, write);
}

}  // namespace mil
