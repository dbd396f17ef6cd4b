// Keeps two runs from training one model.
#pragma once

#include <string>

namespace sheaf::mil {

/// A lock on a hidden file beside the model. The file goes with this object; one that a kill
/// leaves is no longer locked, and hinders nothing.
class ModelLock {
 public:
  /// Refuses a model that another run holds.
  explicit ModelLock(const std::string& model);
  ~ModelLock();
  ModelLock(const ModelLock&) = delete;
  ModelLock& operator=(const ModelLock&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  int file_ = -1;
};

}  // namespace sheaf::mil
