#include "mil/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "mil/output.h"
#include "sheaf/mil/base/error.h"

namespace sheaf::mil {

ModelLock::ModelLock(const std::string& model) : path_(Resolved(model) + ".sheaf-lock") {
  path_.insert(path_.rfind('/') + 1, ".");
  for (;;) {
    file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file_ < 0) Place{path_}.Refuse(std::strerror(errno));
    // Any other error is of a file system without locks, where training should still work.
    if (flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(file_);
      Place{model}.Refuse("another run is training this model; wait for it, or name another");
    }
    // The last holder may have removed the file between the two calls.
    struct stat facts = {};
    if (fstat(file_, &facts) == 0 ? facts.st_nlink != 0 : errno != ESTALE) return;
    close(file_);
  }
}

ModelLock::~ModelLock() {
  unlink(path_.c_str());
  close(file_);
}

}  // namespace sheaf::mil
