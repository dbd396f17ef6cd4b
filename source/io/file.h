// Open files, and reading one of a known size. Errors name the file and the cause.
#pragma once

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

#include "sheaf/tensor/fail.h"

namespace sheaf::detail {

/// Returns `work()`, and gives any Error that it throws the name of the file.
template <class Work>
auto Naming(const char* operation, const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    Fail(operation, path.string(), ": ", error.what());
  }
}

/// Throws an Error of these parts, for Naming to complete.
template <class... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(message.str());
}

/// Returns what a system call returned, or throws its error.
template <class Result>
Result Checked(Result result) {
  if (result < 0) Refuse(std::generic_category().message(errno));
  return result;
}

/// An open file, closed with this object.
class Descriptor {
 public:
  /// Takes the result of `open`, and throws its error.
  explicit Descriptor(int number);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  operator int() const { return number_; }

  void Write(const void* from, int64_t bytes) const;

 private:
  int number_;
};

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// How many bytes have not been read.
  int64_t left() const { return left_; }

  void Read(void* to, int64_t bytes);

  /// Refuses a length that the file does not have, before it allocates.
  std::string ReadText(uint64_t bytes);

  /// Reads an unsigned, little-endian number.
  uint64_t ReadNumber(int bytes);

 private:
  Descriptor file_;
  int64_t left_ = 0;
};

}  // namespace sheaf::detail
