// Stands in for hdf5.cpp in a build without the HDF5 library.
#include "mil/data/error.h"
#include "mil/data/hdf5.h"

namespace mil {

sheaf::TensorFile ReadHdf5(const std::string& path, const std::vector<std::string>& /*names*/,
                           const std::vector<std::string>& /*attributes*/) {
  Place{path}.Refuse(
      "this sheaf-mil was built without HDF5; install libhdf5-dev and build it again");
}

}  // namespace mil
