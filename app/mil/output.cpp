#include "mil/output.h"

#include <sheaf/sheaf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>

#include "mil/interrupt.h"
#include "sheaf/mil/base/error.h"

namespace sheaf::mil {

namespace fs = std::filesystem;

std::string PathOfDescriptor(int descriptor) { return Text("/proc/self/fd/", descriptor); }

bool IsStream(const std::string& path) {
  std::error_code error;
  return SaveTarget(path, error).empty() && !error;
}

std::string Resolved(const std::string& path) {
  std::error_code error;
  const fs::path end = SaveTarget(path, error);
  if (error) Place{path}.Refuse(error.message());
  return end.empty() ? fs::absolute(path) : end;
}

void CheckOutputs(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs) {
  std::vector<std::string> earlier;
  for (const std::string& output : outputs) {
    if (output.empty() || IsStream(output)) continue;
    const Place place{output};
    const fs::path path = Resolved(output);
    if (fs::is_directory(path) || !path.has_filename())
      place.Refuse("this is a folder; name a file to write");
    if (access((path.parent_path() / ".").c_str(), W_OK) != 0)
      place.Refuse("its folder cannot be written to: ", std::strerror(errno));
    std::error_code absent;
    bool is_used = std::ranges::count(earlier, path.string()) != 0;
    for (const std::string& input : inputs)
      is_used = is_used || fs::equivalent(input, path, absent);
    if (is_used) place.Refuse("this command already uses that file; name another to write");
    earlier.push_back(path);
  }
}

void WriteFile(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (path.empty()) return;
  std::optional<HeldInterrupt> held;
  if (!IsStream(path)) held.emplace();
  SaveFile(path, write);
}

}  // namespace sheaf::mil
