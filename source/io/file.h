// Reading a file of a known size, and replacing one whole. Errors name the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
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

/// An open file, closed with this object.
class Descriptor {
 public:
  /// Takes the result of `open`, and throws its error.
  explicit Descriptor(int number);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  operator int() const { return number_; }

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

/// Is written beside its target, which it replaces in one step once it is on the disk.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Write(const void* from, int64_t bytes);
  void Commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path draft_;
  Descriptor file_;
};

}  // namespace sheaf::detail
