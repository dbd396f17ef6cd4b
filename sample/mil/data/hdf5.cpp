#include "mil/data/hdf5.h"

#include <hdf5.h>

#include <array>

#include "mil/data/error.h"

namespace mil {

using namespace sheaf;

namespace {

/// A compressed file can be far smaller than its arrays, so its size sets no limit.
constexpr double kMostValues = 1 << 30;

/// Refuses the file if a call failed, with the innermost cause that the library recorded.
template <class Status>
Status Checked(Status status, const Place& place) {
  if (status >= 0) return status;
  std::string cause;
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) {
    *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &cause);
  place.Refuse("it cannot be read as HDF5: ", cause);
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

XTensor ReadArray(hid_t file, const std::string& name, const Place& place) {
  const Handle array(H5Dopen2(file, name.c_str(), H5P_DEFAULT), place);
  const Handle space(H5Dget_space(array), place);
  const Handle type(H5Dget_type(array), place);
  std::array<hsize_t, H5S_MAX_RANK> lengths = {};
  const int order = Checked(H5Sget_simple_extent_dims(space, lengths.data(), nullptr), place);
  double values = 1;
  for (int d = 0; d < order; ++d) values *= static_cast<double>(std::max<hsize_t>(lengths[d], 1));
  if (order > 3 || values > kMostValues)
    place.Refuse(name, " has more than 3 dimensions or 2^30 values");
  const H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) place.Refuse(name, " does not hold numbers");

  // The library converts 16-bit floats bit by bit, so IEEE ones are taken as they are.
  constexpr size_t kHalfBias = 15;
  const bool is_half = kind == H5T_FLOAT && H5Tget_size(type) == 2 &&
                       H5Tget_ebias(type) == kHalfBias &&
                       H5Tget_order(type) == H5Tget_order(H5T_NATIVE_FLOAT);
  const bool is_double = !is_half && name == "coords";
  XTensor x = Zeros(std::vector<int64_t>(lengths.begin(), lengths.begin() + order), Device::Cpu(),
                    is_half     ? DataType::Float16
                    : is_double ? DataType::Float64
                                : DataType::Float32);
  const hid_t wanted = is_half ? type : is_double ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
  if (x.size() != 0)
    Checked(H5Dread(array, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, x.data()), place);
  return x;
}

}  // namespace

NamedTensors ReadHdf5(const std::string& path, const std::vector<std::string>& names) {
  const Place place{path};
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), place);
  NamedTensors arrays;
  for (const std::string& name : names) {
    if (Checked(H5Lexists(file, name.c_str(), H5P_DEFAULT), place) > 0)
      arrays[name] = ReadArray(file, name, place);
  }
  return arrays;
}

}  // namespace mil
