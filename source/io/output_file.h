// The one writer of files.
#pragma once

#include "sheaf/io/file.h"

namespace sheaf::detail {

inline constexpr const char* kOpenFiles = "/proc/self/fd";

/// Writes a temporary file in its target's folder, which replaces the target in one step once it is
/// on the disk. Where the file system allows it, that file has no name until then, so that it
/// vanishes with the program. A pipe or a device is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Write(const void* from, int64_t bytes) { file_.Write(from, bytes); }
  void Commit();

 private:
  int OpenDraft();

  std::filesystem::path target_;     ///< Empty for a pipe or a device.
  std::filesystem::path temporary_;  ///< Empty while the file has no name.
  Descriptor file_;
};

}  // namespace sheaf::detail
