// The HDF5 library's handles and errors.
#pragma once

#include <hdf5.h>

#include <array>

#include "sheaf/mil/base/error.h"

namespace sheaf::mil::hdf5 {

/// Refuses the file with the innermost cause that the library recorded.
[[noreturn]] void RefuseWithCause(const Place& place);

template <class Status>
Status Checked(Status status, const Place& place) {
  if (status < 0) RefuseWithCause(place);
  return status;
}

class Handle {
 public:
  Handle(hid_t id, const Place& place) : id_(Checked(id, place)) {}
  ~Handle() { H5Idec_ref(id_); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

using Lengths = std::array<hsize_t, H5S_MAX_RANK>;

/// Refuses an array with values that are stored nowhere, which the library would read as zeros:
/// those never written, and those in other files that are gone. `name` is for the message.
void CheckStored(hid_t array, const std::string& name, const Place& place);

}  // namespace sheaf::mil::hdf5
