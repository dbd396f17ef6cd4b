#include "sheaf/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <random>
#include <system_error>

namespace sheaf::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Result>
Result Checked(Result result) {
  if (result < 0) Refuse(std::generic_category().message(errno));
  return result;
}

/// Repeats `read` or `write` until all the bytes have gone through.
template <class Byte, class Call>
void Transfer(Call call, int file, Byte* memory, int64_t bytes) {
  while (bytes > 0) {
    const ssize_t done = call(file, memory, bytes);
    if (done < 0 && errno == EINTR) continue;
    if (Checked(done) == 0) Refuse("the file is truncated");
    memory += done;
    bytes -= done;
  }
}

/// A link is followed, so that it still leads to the file afterwards.
std::filesystem::path TargetOf(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path target = std::filesystem::absolute(path, error);
  if (!error) target = std::filesystem::weakly_canonical(target, error);
  if (error) Refuse(error.message());
  if (std::filesystem::exists(target, error) && !std::filesystem::is_regular_file(target, error))
    Refuse("this is not a regular file");
  return target;
}

}  // namespace

Descriptor::Descriptor(int number) : number_(Checked(number)) {}
Descriptor::~Descriptor() { close(number_); }

InputFile::InputFile(const std::filesystem::path& path)
    : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat facts = {};
  Checked(fstat(file_, &facts));
  if (!S_ISREG(facts.st_mode)) Refuse("this is not a regular file");
  left_ = facts.st_size;
}

void InputFile::Read(void* to, int64_t bytes) {
  Transfer(read, file_, static_cast<char*>(to), bytes);
  left_ -= bytes;
}

std::string InputFile::ReadText(uint64_t bytes) {
  if (std::cmp_greater(bytes, left_))
    Refuse("the file is truncated: its header needs ", bytes, " bytes, and ", left_, " are left");
  std::string text(bytes, '\0');
  Read(text.data(), std::ssize(text));
  return text;
}

uint64_t InputFile::ReadNumber(int bytes) {
  uint64_t number = 0;
  Read(&number, bytes);
  return number;
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : target_(TargetOf(path)),
      draft_(target_.parent_path() /
             (".sheaf-" + std::to_string(std::random_device()()) + ".part")),
      file_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  struct stat old = {};
  if (stat(target_.c_str(), &old) == 0) fchmod(file_, old.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::Write(const void* from, int64_t bytes) {
  Transfer(write, file_, static_cast<const char*>(from), bytes);
}

void OutputFile::Commit() {
  Checked(fsync(file_));
  const Descriptor folder(open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  Checked(rename(draft_.c_str(), target_.c_str()));
  draft_.clear();
  fsync(folder);  // Some file systems refuse this, and the file is whole either way.
}

}  // namespace sheaf::detail
