// Stands in for hdf5.cpp in a build without the HDF5 library.
#include "sheaf/mil/base/error.h"
#include "sheaf/mil/read/hdf5.h"

namespace sheaf::mil {

TensorFile ReadHdf5(const std::string& path, const std::vector<std::string>& /*names*/,
                    const std::vector<std::string>& /*attributes*/) {
  Place{path}.Refuse("Sheaf was built without HDF5; install libhdf5-dev and build it again");
}

}  // namespace sheaf::mil
