#include "mil/data/folder.h"

#include <algorithm>
#include <map>

#include "mil/data/bag_file.h"
#include "mil/data/survey.h"

namespace mil {
namespace {

namespace fs = std::filesystem;

/// What a table may put after the name that a bag's file has.
constexpr std::string_view kSlideExtensions[] = {
    ".svs",  ".tif",  ".tiff", ".ome.tif", ".ome.tiff",   ".btf", ".ome.btf", ".tf8",
    ".ndpi", ".mrxs", ".scn",  ".vms",     ".vmu",        ".bif", ".svslide", ".qptiff",
    ".czi",  ".vsi",  ".dcm",  ".isyntax", ".sdpc",       ".kfb", ".zarr",    ".ome.zarr",
    ".png",  ".jpg",  ".jpeg", ".jp2",     ".bmp",        ".nii", ".nii.gz",  ".pt",
    ".npy",  ".npz",  ".h5",   ".hdf5",    ".safetensors"};

/// The paths of a folder's files, by their names without the extension.
using Files = std::map<std::string, std::string>;

std::string FileName(const std::string& path) { return fs::path(path).filename().string(); }

Files List(const std::string& folder) {
  const Place place{folder};
  Files files;
  for (const std::string& path : BagFilesIn(folder)) {
    const auto [first, is_new] = files.emplace(fs::path(path).stem().string(), path);
    if (!is_new)
      place.Refuse(Quoted(FileName(first->second)), " and ", Quoted(FileName(path)),
                   " are the same bag; move one away");
  }
  if (!files.empty()) return files;
  std::error_code error;
  const fs::directory_iterator first(folder, error);
  if (error) place.Refuse(error.message());
  place.Refuse("the folder has no .npy, .safetensors, .h5 or .pt files",
               first == fs::directory_iterator()
                   ? ""
                   : Text(", only others such as ", Quoted(FileName(first->path().string()))));
}

/// A table may name the slide, such as slides/a.svs, where the folder has a.h5.
Files::const_iterator FileOf(const std::string& bag, const Files& files) {
  auto file = files.find(bag);
  for (const std::string& stem : StemsOf(bag)) {
    if (file == files.end()) file = files.find(stem);
  }
  return file;
}

void FindFiles(const std::string& folder, Dataset& data, Notices& notices) {
  const Files files = List(folder);
  if (data.bags.empty()) {
    for (const auto& [name, path] : files) {
      if (!IsUtf8(name)) Place{path}.Refuse("the file's name is not UTF-8; rename it");
      data.bags.emplace_back().name = name;
      data.bags.back().sources = {{name}};
    }
  }
  std::map<std::string, int64_t> line_of;
  for (Bag& bag : data.bags) {
    for (Source& source : bag.sources) {
      const Place place{data.path, source.line};
      const auto file = FileOf(source.name, files);
      if (file == files.end())
        place.Refuse("bag ", Quoted(source.name), " has no file in ", folder,
                     "; remove the row, or check --bag-column and --header");
      if (const auto [first, is_new] = line_of.emplace(file->first, source.line); !is_new)
        place.Refuse("bag ", Quoted(source.name), " has the same file as the bag on line ",
                     first->second);
      source.file = file->second;
    }
  }
  for (const auto& [name, path] : files) {
    if (line_of.contains(name)) continue;
    notices.Add("unused_files", files.size() - line_of.size(), " files, such as ",
                Quoted(FileName(path)), ", have no row in ", Inert(data.path), " and are not used");
    break;
  }
}

}  // namespace

std::vector<std::string> BagFilesIn(const std::string& folder) {
  std::vector<std::string> paths, of_torch;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string path = entry.path().string();
    if (FileName(path).starts_with('.')) continue;
    if (IsBagFile(path)) paths.push_back(path);
    if (IsTorchFile(path)) of_torch.push_back(path);
  }
  // Beside other files, these are copies of them or models.
  if (paths.empty()) paths = of_torch;
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::string> StemsOf(const std::string& name) {
  const std::string file = FileName(name), lower = Lower(file);
  std::vector<std::string> stems;
  for (const std::string_view extension : kSlideExtensions) {
    if (lower.ends_with(extension)) stems.push_back(file.substr(0, file.size() - extension.size()));
  }
  return stems;
}

void ReadFolder(const std::string& folder, Dataset& data, const ReadOptions& options,
                Notices& notices) {
  FindFiles(folder, data, notices);
  SurveyFiles(data, options, notices.progress());
  if (data.width() == 0) Place{folder}.Refuse("no bag's file has any rows");
  data.format = "a file for each bag";
}

}  // namespace mil
