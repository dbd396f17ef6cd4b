#include "mil/data/folder.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "mil/data/bag_file.h"
#include "mil/progress.h"

namespace mil {
namespace {

namespace fs = std::filesystem;

/// A summary saves reading its bag again, but takes 32 bytes for each feature. Only large bags keep
/// theirs, and only up to a total.
constexpr int64_t kFewestRowsSummarised = 256;
constexpr int64_t kMostSummaryBytes = 32 << 20;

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
  place.Refuse("the folder has no .npy, .safetensors or .h5 files",
               first == fs::directory_iterator()
                   ? ""
                   : Text(", only others such as ", Quoted(FileName(first->path().string()))));
}

/// A table may name the slide, such as slides/a.svs, where the folder has a.h5.
Files::const_iterator FileOf(const std::string& bag, const Files& files) {
  auto file = files.find(bag);
  const std::string name = FileName(bag), lower = Lower(name);
  for (const std::string_view extension : kSlideExtensions) {
    if (file == files.end() && lower.ends_with(extension))
      file = files.find(name.substr(0, name.size() - extension.size()));
  }
  return file;
}

void FindFiles(const std::string& folder, Dataset& data, std::ostream& notes) {
  const Files files = List(folder);
  if (data.bags.empty()) {
    for (const auto& [name, path] : files) {
      if (!IsUtf8(name)) Place{path}.Refuse("the file's name is not UTF-8; rename it");
      data.bags.emplace_back().name = name;
    }
  }
  std::map<std::string, int64_t> line_of;
  for (Bag& bag : data.bags) {
    const auto file = FileOf(bag.name, files);
    if (file == files.end()) {
      data.PlaceOf(bag).Refuse("bag ", Quoted(bag.name), " has no file in ", folder,
                               "; remove the row, or check --bag-column and --header");
    }
    if (const auto [first, is_new] = line_of.emplace(file->first, bag.line); !is_new)
      data.PlaceOf(bag).Refuse("bag ", Quoted(bag.name), " has the same file as the bag on line ",
                               first->second);
    bag.file = file->second;
  }
  for (const auto& [name, path] : files) {
    if (line_of.contains(name)) continue;
    notes << files.size() - line_of.size() << " files, such as " << Quoted(FileName(path))
          << ", have no row in " << Inert(data.path) << " and are not used\n";
    break;
  }
}

}  // namespace

std::vector<std::string> BagFilesIn(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string path = entry.path().string();
    if (IsBagFile(path) && !FileName(path).starts_with('.')) paths.push_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

Dataset ReadFolder(const std::string& folder, Dataset labels, std::ostream& notes) {
  Dataset data = std::move(labels);
  FindFiles(folder, data, notes);
  Progress progress(notes, "reading", static_cast<double>(data.size()));
  const Bag* first = nullptr;
  int64_t room = kMostSummaryBytes / sizeof(FeatureSummary);
  for (Bag& bag : data.bags) {
    const Instances rows = ReadBagFile(bag.file);
    progress.Advance(1);
    if (rows.size() == 0) continue;
    if (first == nullptr) {
      first = &bag;
      data.schema.width = rows.width();
    }
    if (rows.width() != data.width())
      Place{bag.file}.Refuse("there are ", rows.width(), " features, but ", first->file, " has ",
                             data.width());
    if (rows.coords().defined())
      data.coordinates = std::max(data.coordinates, rows.coords().dim(1));
    bag.size = rows.size();
    bag.contents = ContentsOf(rows);
    Summary summary = Summarize(rows);
    for (int64_t f = 0; f < data.width(); ++f) {
      if (std::isinf(summary[f].low) || std::isinf(summary[f].high))
        Place{bag.file}.Refuse("feature ", f + 1, " holds a value that is not a finite Float32");
      data.missing += bag.size - std::llround(summary[f].count);
    }
    if (bag.size < kFewestRowsSummarised || room < data.width()) continue;
    room -= data.width();
    bag.summary = std::move(summary);
  }
  if (first == nullptr) Place{folder}.Refuse("no bag's file has any rows");
  data.format = "a file for each bag";
  return data;
}

}  // namespace mil
