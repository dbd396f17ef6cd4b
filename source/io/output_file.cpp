#include "sheaf/io/output_file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "sheaf/io/save_file.h"

namespace sheaf::detail {
namespace {

namespace fs = std::filesystem;

fs::path TargetOf(const fs::path& path) {
  std::error_code error, absent;
  fs::path target = SaveTarget(path, error);
  if (error) Refuse(error.message());
  if (fs::is_directory(target, absent)) Refuse("this is not a regular file");
  return target;
}

/// Standard output is shared and not opened again, or the two would write over each other.
int OpenStream(const fs::path& path) {
  struct stat wanted = {}, standard = {};
  Checked(stat(path.c_str(), &wanted));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fstat(stream, &standard) == 0 && standard.st_dev == wanted.st_dev &&
        standard.st_ino == wanted.st_ino && (fcntl(stream, F_GETFL) & O_ACCMODE) != O_RDONLY)
      return fcntl(stream, F_DUPFD_CLOEXEC, 0);
  }
  return open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
}

fs::path DraftName(const fs::path& target) {
  uint64_t number = 0;
  Checked(getrandom(&number, sizeof number, 0));
  return target.parent_path() / (".sheaf-" + std::to_string(number) + ".part");
}

/// Makes signals to this thread wait for as long as it lives.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

 private:
  sigset_t before_ = {};
};

}  // namespace

OutputFile::OutputFile(const fs::path& path)
    : target_(TargetOf(path)), file_(target_.empty() ? OpenStream(path) : OpenDraft()) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

int OutputFile::OpenDraft() {
  struct stat old = {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  int file = -1;
  if (access(kOpenFiles, X_OK) == 0)
    file = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (file < 0) {
    temporary_ = DraftName(target_);
    file = Checked(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  }
  if (replaces) {
    // The mode speaks of the old file's group, which a member of it may keep.
    [[maybe_unused]] const int refused = fchown(file, -1, old.st_gid);
    fchmod(file, mode);
  }
  return file;
}

void OutputFile::Commit() {
  if (target_.empty()) return;
  Checked(fsync(file_));
  const Descriptor folder(open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  {
    const HeldSignals held;
    if (temporary_.empty()) {
      temporary_ = DraftName(target_);
      const fs::path nameless = fs::path(kOpenFiles) / std::to_string(file_);
      Checked(linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW));
    }
    Checked(rename(temporary_.c_str(), target_.c_str()));
    temporary_.clear();
  }
  fsync(folder);  // Some file systems refuse this, and the file is whole either way.
}

}  // namespace sheaf::detail
