#include "sheaf/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>

namespace sheaf::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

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

}  // namespace

Descriptor::Descriptor(int number) : number_(Checked(number)) {}
Descriptor::~Descriptor() { close(number_); }

void Descriptor::Write(const void* from, int64_t bytes) const {
  Transfer(write, number_, static_cast<const char*>(from), bytes);
}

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

}  // namespace sheaf::detail
