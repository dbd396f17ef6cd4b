#include "sheaf/mil/read/hdf5.h"

#include <memory>

#include "sheaf/mil/read/hdf5_handle.h"

namespace sheaf::mil {

using namespace hdf5;

namespace {

/// A compressed file can be far smaller than its arrays, so its size sets no limit.
constexpr double kMostValues = 1 << 30;

/// After a failed read, refuses an array that needs a filter which the library lacks.
void CheckFilters(hid_t array, const std::string& name, const Place& place) {
  const Handle creation(H5Dget_create_plist(array), place);
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> called = {};
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                               called.size() - 1, called.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    place.Refuse(name, " is compressed with the filter ", Quoted(called.data()), " (number ",
                 filter,
                 "), which this HDF5 lacks; save it with gzip or without compression, or give the "
                 "filter's folder in HDF5_PLUGIN_PATH");
  }
}

/// Empty unless the attribute is there, and is one text or one number.
std::string AttributeOf(hid_t holder, const std::string& name, const Place& place) {
  if (Checked(H5Aexists(holder, name.c_str()), place) == 0) return "";
  const Handle attribute(H5Aopen(holder, name.c_str(), H5P_DEFAULT), place);
  const Handle type(H5Aget_type(attribute), place);
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), place)) != 1) return "";
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_FLOAT || kind == H5T_INTEGER) {
    double number = 0;
    Checked(H5Aread(attribute, H5T_NATIVE_DOUBLE, &number), place);
    return Text(number);
  }
  if (kind != H5T_STRING) return "";
  if (H5Tis_variable_str(type) > 0) {
    char* text = nullptr;
    Checked(H5Aread(attribute, type, static_cast<void*>(&text)), place);
    const std::unique_ptr<void, herr_t (*)(void*)> owned(text, H5free_memory);
    return text != nullptr ? text : "";
  }
  std::string text(H5Tget_size(type), '\0');
  Checked(H5Aread(attribute, type, text.data()), place);
  return text.substr(0, text.find('\0'));
}

/// netCDF and its like store numbers as integers, and say in attributes what those stand for.
void RefusePacking(hid_t array, const std::string& name, const Place& place) {
  for (const auto& [attribute, idle] : {std::pair("scale_factor", "1"), {"add_offset", "0"}}) {
    if (const std::string value = AttributeOf(array, attribute, place);
        !value.empty() && value != idle)
      place.Refuse(name, " is packed, with the ", attribute, ' ', Quoted(value),
                   "; save the values themselves");
  }
}

XTensor ReadArray(hid_t array, const std::string& name, const Place& place) {
  const Handle space(H5Dget_space(array), place);
  const Handle type(H5Dget_type(array), place);
  Lengths lengths = {};
  const int order = Checked(H5Sget_simple_extent_dims(space, lengths.data(), nullptr), place);
  double values = 1;
  for (int d = 0; d < order; ++d) values *= static_cast<double>(std::max<hsize_t>(lengths[d], 1));
  if (order > 3 || values > kMostValues)
    place.Refuse(name, " has more than 3 dimensions or 2^30 values");
  const H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) place.Refuse(name, " does not hold numbers");
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return Zeros({0});
  CheckStored(array, name, place);
  if (kind == H5T_INTEGER && name != "coords") RefusePacking(array, name, place);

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
  if (x.size() != 0 && H5Dread(array, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, x.data()) < 0) {
    const hid_t causes = H5Eget_current_stack();
    CheckFilters(array, name, place);
    H5Eset_current_stack(causes);
    RefuseWithCause(place);
  }
  return x;
}

}  // namespace

void hdf5::RefuseWithCause(const Place& place) {
  std::string cause;
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) {
    *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &cause);
  if (cause.find("version") != std::string::npos) {
    place.Refuse("it is damaged, or was written by a newer HDF5 than this ", H5_VERS_MAJOR, '.',
                 H5_VERS_MINOR, '.', H5_VERS_RELEASE, " (", cause,
                 "); save it again with h5py's libver=\"earliest\"");
  }
  place.Refuse("it cannot be read as HDF5: ", cause);
}

TensorFile ReadHdf5(const std::string& path, const std::vector<std::string>& names,
                    const std::vector<std::string>& attributes) {
  const Place place{path};
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), place);
  TensorFile found;
  const auto add_attributes = [&](hid_t holder) {
    for (const std::string& name : attributes) {
      if (std::string value = AttributeOf(holder, name, place); !value.empty())
        found.metadata.emplace(name, std::move(value));
    }
  };
  for (const std::string& name : names) {
    if (Checked(H5Lexists(file, name.c_str(), H5P_DEFAULT), place) == 0) continue;
    const Handle array(H5Dopen2(file, name.c_str(), H5P_DEFAULT), place);
    found.tensors[name] = ReadArray(array, name, place);
    add_attributes(array);
  }
  add_attributes(file);
  return found;
}

}  // namespace sheaf::mil
