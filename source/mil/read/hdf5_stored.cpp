// Whether each value of an HDF5 array is really there.
#include <cstdlib>
#include <filesystem>
#include <set>

#include "sheaf/mil/read/hdf5_handle.h"

namespace sheaf::mil::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Virtual arrays can be made of each other, even in a circle.
constexpr int kDeepestSource = 8;

/// The text that `get` writes into a buffer of the size that it asks for.
template <class Get>
std::string TextOf(const Get& get, const Place& place) {
  std::string text(Checked(get(nullptr, 0), place), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

/// Looks for a virtual array's source where the library does. Empty if it is not found.
std::string FindSource(const fs::path& source, const fs::path& holder) {
  if (source == ".") return holder;
  std::error_code error;
  if (source.is_absolute() && fs::exists(source, error)) return source;
  const fs::path name = source.is_absolute() ? source.filename() : source;
  const char* prefix = std::getenv("HDF5_VDS_PREFIX");
  for (const fs::path& folder :
       {fs::path(prefix != nullptr ? prefix : holder.parent_path()), holder.parent_path(),
        fs::path("."), fs::canonical(holder, error).parent_path()}) {
    if (fs::exists(folder / name, error)) return folder / name;
  }
  return "";
}

class StorageCheck {
 public:
  StorageCheck(const std::string& name, const Place& place) : name_(name), place_(place) {}

  void Check(hid_t array, int depth) {
    const Handle space(H5Dget_space(array), place_);
    const Handle creation(H5Dget_create_plist(array), place_);
    if (H5Sget_simple_extent_npoints(space) == 0) return;
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_VIRTUAL) CheckSources(array, creation, depth);
    if (H5Pget_external_count(creation) > 0) CheckRawFiles(array, space, creation);
    // With a fill value of the writer's own, what was left out is meant.
    H5D_fill_value_t fill = H5D_FILL_VALUE_DEFAULT;
    Checked(H5Pfill_value_defined(creation, &fill), place_);
    if (fill != H5D_FILL_VALUE_USER_DEFINED && !IsAllWritten(array, space, creation))
      place_.Refuse("some of ", name_, " was never written; extract the bag again");
  }

 private:
  bool IsAllWritten(hid_t array, hid_t space, hid_t creation) const {
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_VIRTUAL) return IsCovered(space, creation);
    if (layout != H5D_CHUNKED) return H5Dget_storage_size(array) != 0;
    Lengths lengths = {}, chunk = {};
    const int order = Checked(H5Sget_simple_extent_dims(space, lengths.data(), nullptr), place_);
    Checked(H5Pget_chunk(creation, order, chunk.data()), place_);
    hsize_t needed = 1, written = 0;
    for (int d = 0; d < order; ++d) needed *= (lengths[d] - 1) / std::max<hsize_t>(chunk[d], 1) + 1;
    Checked(H5Dget_num_chunks(array, space, &written), place_);
    return written >= needed;
  }

  size_t CountSources(hid_t creation) const {
    size_t count = 0;
    Checked(H5Pget_virtual_count(creation, &count), place_);
    return count;
  }

  bool IsCovered(hid_t space, hid_t creation) const {
    hssize_t left = H5Sget_simple_extent_npoints(space);
    for (size_t i = 0; i < CountSources(creation); ++i) {
      const hssize_t mapped =
          H5Sget_select_npoints(Handle(H5Pget_virtual_vspace(creation, i), place_));
      if (mapped < 0) return true;  // This one grows with its source.
      left -= mapped;
    }
    return left <= 0;
  }

  void CheckSources(hid_t array, hid_t creation, int depth) {
    if (depth > kDeepestSource)
      place_.Refuse(name_, " is virtual, and its sources nest more than ", kDeepestSource, " deep");
    const std::string holder =
        TextOf([&](char* to, size_t size) { return H5Fget_name(array, to, size); }, place_);
    for (size_t i = 0; i < CountSources(creation); ++i) {
      const std::string file = TextOf(
          [&](char* to, size_t size) { return H5Pget_virtual_filename(creation, i, to, size); },
          place_);
      const std::string name = TextOf(
          [&](char* to, size_t size) { return H5Pget_virtual_dsetname(creation, i, to, size); },
          place_);
      const auto refuse = [&](const char* fault) {
        place_.Refuse(name_, " is virtual, and its source, ", Quoted(name), " in ", Quoted(file),
                      ", is ", fault, "; restore it, or save the array itself in this file");
      };
      const std::string path = FindSource(file, holder);
      if (path.empty()) refuse("gone");
      const Handle source_file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), Place{path});
      const hid_t opened = H5Dopen2(source_file, name.c_str(), H5P_DEFAULT);
      if (opened < 0) refuse("gone");
      const Handle source(opened, place_);
      if (!Reaches(Handle(H5Dget_space(source), place_), creation, i)) refuse("too small");
      if (checked_.contains({path, name})) continue;
      Check(source, depth + 1);
      checked_.emplace(path, name);
    }
  }

  /// Whether a source, as it is today, has what mapping `i` takes from it.
  bool Reaches(hid_t source, hid_t creation, size_t i) const {
    const Handle taken(H5Pget_virtual_srcspace(creation, i), place_);
    const hssize_t count =
        H5Sget_select_npoints(Handle(H5Pget_virtual_vspace(creation, i), place_));
    if (count > H5Sget_simple_extent_npoints(source)) return false;
    Lengths first = {}, last = {}, lengths = {};
    if (count <= 0 || H5Sget_select_type(taken) != H5S_SEL_HYPERSLABS ||
        H5Sget_select_bounds(taken, first.data(), last.data()) < 0)
      return true;
    const int order = Checked(H5Sget_simple_extent_dims(source, lengths.data(), nullptr), place_);
    return std::equal(last.begin(), last.begin() + order, lengths.begin(), std::less());
  }

  /// An array can also lie in plain files. One that is gone gives an error, but not a short one.
  void CheckRawFiles(hid_t array, hid_t space, hid_t creation) const {
    hsize_t left =
        H5Sget_simple_extent_npoints(space) * H5Tget_size(Handle(H5Dget_type(array), place_));
    for (int i = 0; i < H5Pget_external_count(creation) && left > 0; ++i) {
      std::array<char, 4096> file = {};
      off_t offset = 0;
      hsize_t size = 0;
      Checked(H5Pget_external(creation, i, file.size() - 1, file.data(), &offset, &size), place_);
      size = std::min(size, left);
      left -= size;
      std::error_code absent;
      if (fs::file_size(file.data(), absent) < offset + size)
        place_.Refuse(name_, " is kept in ", Quoted(file.data()), ", which is truncated");
    }
  }

  const std::string& name_;
  const Place& place_;
  std::set<std::pair<std::string, std::string>> checked_;
};

}  // namespace

void CheckStored(hid_t array, const std::string& name, const Place& place) {
  StorageCheck(name, place).Check(array, 0);
}

}  // namespace sheaf::mil::hdf5
