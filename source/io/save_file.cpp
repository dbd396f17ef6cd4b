#include "sheaf/io/save_file.h"

#include <vector>

#include "sheaf/io/output_file.h"

namespace sheaf {

using namespace detail;

namespace {

/// An OutputFile behind a stream. Only its own errors get the file's name, not the caller's.
class FileBuffer : public std::streambuf {
 public:
  explicit FileBuffer(const std::filesystem::path& path)
      : path_(path), file_(Naming(kOperation, path, [&] { return OutputFile(path); })) {
    setp(bytes_.data(), bytes_.data() + bytes_.size());
  }

  void Commit() {
    sync();
    Naming(kOperation, path_, [&] { file_.Commit(); });
  }

  static constexpr const char* kOperation = "SaveFile";

 private:
  int sync() override {
    Naming(kOperation, path_, [&] { file_.Write(pbase(), pptr() - pbase()); });
    setp(pbase(), epptr());
    return 0;
  }

  int_type overflow(int_type next) override {
    sync();
    return next == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(next));
  }

  const std::filesystem::path& path_;
  OutputFile file_;
  std::vector<char> bytes_ = std::vector<char>(1 << 16);
};

}  // namespace

void SaveFile(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  FileBuffer buffer(path);
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);
  write(stream);
  if (!stream) Fail(FileBuffer::kOperation, path.string(), ": a write to the stream failed");
  buffer.Commit();
}

std::filesystem::path SaveTarget(const std::filesystem::path& path, std::error_code& error) {
  namespace fs = std::filesystem;
  constexpr int kMostLinks = 40;
  std::error_code absent;
  fs::path target = fs::absolute(path, error);
  if (fs::is_other(path, absent)) return {};
  for (int links = 0; !error && links < kMostLinks && fs::is_symlink(target, absent); ++links) {
    if (fs::equivalent(target.parent_path(), kOpenFiles, absent)) return {};
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return error ? fs::path() : fs::weakly_canonical(target, error);
}

}  // namespace sheaf
