#include "sheaf/mil/read/listing.h"

#include <algorithm>
#include <set>

#include "sheaf/mil/read/bag_file.h"

namespace sheaf::mil {
namespace {

namespace fs = std::filesystem;

/// What a table may put after the name that a bag's file has.
constexpr std::string_view kSlideExtensions[] = {
    ".svs",  ".tif",  ".tiff", ".ome.tif", ".ome.tiff",   ".btf", ".ome.btf", ".tf8",
    ".ndpi", ".mrxs", ".scn",  ".vms",     ".vmu",        ".bif", ".svslide", ".qptiff",
    ".czi",  ".vsi",  ".dcm",  ".isyntax", ".sdpc",       ".kfb", ".zarr",    ".ome.zarr",
    ".png",  ".jpg",  ".jpeg", ".jp2",     ".bmp",        ".nii", ".nii.gz",  ".pt",
    ".npy",  ".npz",  ".h5",   ".hdf5",    ".safetensors"};

std::string LastPartOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// `name` without each extension that it may end in.
std::vector<std::string> WithoutExtension(const std::string& name) {
  const std::string lower = Lower(name);
  std::vector<std::string> stems;
  for (const std::string_view extension : kSlideExtensions) {
    if (lower.ends_with(extension)) stems.push_back(name.substr(0, name.size() - extension.size()));
  }
  return stems;
}

/// Adds the files under `folder`. `above` has the real paths of the folders that lead there, so
/// that a link back to any of them, or to a parent of theirs, is not followed.
void Walk(const fs::path& folder, const std::string& prefix, std::vector<std::string> above,
          std::vector<std::string>& files, std::vector<std::string>& unreadable) {
  std::error_code error, absent;
  const std::string real = (fs::canonical(folder, absent) / "").string();
  if (std::ranges::any_of(above, [&](const std::string& path) { return path.starts_with(real); }))
    return;
  above.push_back(real);
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with('.')) continue;
    // A Zarr store is one image, in very many files.
    if (entry->is_directory(absent) && !name.ends_with(".zarr")) {
      Walk(entry->path(), prefix + name + '/', above, files, unreadable);
    } else {
      files.push_back(prefix + name);
    }
  }
  if (error && !prefix.empty()) unreadable.push_back(prefix);
}

}  // namespace

std::vector<std::string> StemsOf(const std::string& name) {
  return WithoutExtension(LastPartOf(name));
}

std::string FileStem(const std::string& path) {
  return fs::path(path).replace_extension().string();
}

Listing::Listing(const std::string& folder) {
  std::vector<std::string> files;
  Walk(folder, "", {}, files, unreadable);
  std::ranges::sort(files);
  for (const std::string& file : files) {
    if (!IsBagFile(file)) {
      others.push_back(file);
      continue;
    }
    const std::string stem = FileStem(file);
    if (!bag_files.contains(stem)) stems_.emplace(LastPartOf(stem), stem);
    bag_files.emplace(stem, file);
    has_top_files = has_top_files || stem.find('/') == std::string::npos;
  }
}

std::vector<std::string> Listing::FilesOf(const std::string& stem) const {
  std::vector<std::string> files;
  for (auto [file, end] = bag_files.equal_range(stem); file != end; ++file)
    files.push_back(file->second);
  if (!std::ranges::all_of(files, IsTorchFile)) std::erase_if(files, IsTorchFile);
  return files;
}

std::vector<std::string> Listing::FindAnywhere(const std::string& name) const {
  std::vector<std::string> parts = StemsOf(name), files;
  parts.push_back(LastPartOf(name));
  for (const std::string& part : parts) {
    for (auto [stem, end] = stems_.equal_range(part); stem != end; ++stem) {
      for (const std::string& file : FilesOf(stem->second)) files.push_back(file);
    }
  }
  return files;
}

std::vector<std::string> Listing::Find(const std::string& name) const {
  std::string path = fs::path(name).lexically_normal().string();
  if (bag_files.contains(path)) return FilesOf(path);
  // A slide's path may start with folders of its own, which are dropped one by one.
  while (!StemsOf(path).empty()) {
    for (auto [file, end] = bag_files.equal_range(FileStem(path)); file != end; ++file) {
      if (file->second == path) return {path};
    }
    for (const std::string& stem : WithoutExtension(path)) {
      if (bag_files.contains(stem)) return FilesOf(stem);
    }
    const size_t slash = path.find('/');
    if (slash == std::string::npos) break;
    // In a subfolder that has bags, the file is missing, and one elsewhere is another slide.
    const std::string subfolder = path.substr(0, slash + 1);
    const auto next = bag_files.lower_bound(subfolder);
    if (next != bag_files.end() && next->first.starts_with(subfolder)) return {};
    path.erase(0, slash + 1);
  }
  const bool is_bare = name.find('/') == std::string::npos;
  return is_bare && !has_top_files ? FindAnywhere(name) : std::vector<std::string>();
}

}  // namespace sheaf::mil
