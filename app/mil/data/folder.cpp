#include "mil/data/folder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "mil/data/bag_file.h"
#include "mil/progress.h"
#include "mil/threads.h"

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

void FindFiles(const std::string& folder, Dataset& data, std::ostream& notes) {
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
    notes << files.size() - line_of.size() << " files, such as " << Quoted(FileName(path))
          << ", have no row in " << Inert(data.path) << " and are not used\n";
    break;
  }
}

/// All that is learnt from a file when it is first read.
struct Surveyed {
  Stored stored;
  Contents contents = {};
  Summary summary = {};
};

Surveyed Survey(const std::string& path) {
  const Stored stored = ReadBagFile(path);
  const Instances rows(Cast(stored.features, sheaf::DataType::Float32));
  return {stored, ContentsOf(rows), Summarize(rows)};
}

int64_t BytesIn(const std::string& path) {
  std::error_code unreadable;
  const auto size = static_cast<int64_t>(fs::file_size(path, unreadable));
  return unreadable ? 0 : size;
}

/// Adds a file's rows to its bag's.
void AddRows(const Surveyed& file, Source& source, Bag& bag, Dataset& data) {
  source.size = file.stored.features.dim(0);
  bag.size += source.size;
  bag.contents = {bag.contents.digest + file.contents.digest,
                  bag.contents.has_values || file.contents.has_values};
  if (file.stored.coords.defined())
    data.coordinates = std::max(data.coordinates, file.stored.coords.dim(1));
  bag.summary.resize(data.width());
  for (int64_t f = 0; f < data.width(); ++f) {
    const FeatureSummary& feature = file.summary[f];
    if (std::isinf(feature.low) || std::isinf(feature.high))
      Place{source.file}.Refuse("feature ", f + 1, " holds a value that is not a finite Float32");
    data.missing += source.size - std::llround(feature.count);
    bag.summary[f].Merge(feature);
  }
}

/// The first file that has rows, which all others must be as wide as.
struct Standard {
  void Require(const std::string& other, int64_t features) {
    if (file.empty()) *this = {other, features};
    if (features != width)
      Place{other}.Refuse("there are ", features, " features, but ", file, " has ", width);
  }

  std::string file;
  int64_t width = 0;
};

void DealFiles(Dataset& data, const Ranks& ranks) {
  if (!ranks.are_several()) return;
  Parcel listing;
  Indices bytes;
  for (Bag& bag : data.bags) {
    int64_t& size = bytes.emplace_back();
    for (Source& source : bag.sources) {
      size += BytesIn(source.file);
      listing(source.file, size);
    }
  }
  ranks.RequireSame("the bags' files",
                    Text(data.size(), " bags in ", std::reduce(bytes.begin(), bytes.end()),
                         " bytes, whose names and sizes have the ", listing.Checksum()));
  data.Deal(ranks, bytes);
}

Standard SurveyOwn(Dataset& data, int64_t memory, std::ostream& notes) {
  std::vector<std::string> paths;
  Indices bytes;
  for (const int64_t bag : data.OwnOf(Count(data.size()))) {
    // With the copy in Float32 that 16-bit features get.
    for (const Source& source : data.bags[bag].sources)
      bytes.push_back(3 * BytesIn(paths.emplace_back(source.file)));
  }
  Progress progress(notes, "reading", static_cast<double>(paths.size()));
  const SerialOperations serial;
  ReadAhead<Surveyed> files(bytes, serial.threads(), [&](size_t i) { return Survey(paths[i]); });
  Standard standard;
  int64_t room = kMostSummaryBytes / sizeof(FeatureSummary);
  for (Bag& bag : data.bags) {
    if (!data.Owns(bag)) continue;
    for (Source& source : bag.sources) {
      const Surveyed file = files.Next();
      progress.Advance(1);
      if (file.stored.features.size() == 0) continue;
      standard.Require(source.file, file.stored.features.dim(1));
      data.schema.width = standard.width;
      AddRows(file, source, bag, data);
      if (file.stored.bytes() > memory) continue;
      memory -= file.stored.bytes();
      source.kept = file.stored;
    }
    if (bag.size < kFewestRowsSummarised || room < data.width()) bag.summary = Summary();
    room -= std::ssize(bag.summary);
  }
  return standard;
}

/// Tells every rank what the others have found in their files.
void ShareSurveys(Dataset& data, const Standard& own) {
  const Ranks& ranks = *data.ranks;
  std::vector standards(ranks.size, own);
  Indices missing(ranks.size, data.missing), coordinates(ranks.size, data.coordinates);
  ranks.Share(
      ranks.size, [](size_t rank) { return static_cast<int>(rank); },
      [&](size_t rank, Parcel& parcel) {
        parcel(standards[rank].file, standards[rank].width, missing[rank], coordinates[rank]);
      });
  Standard common;
  for (const auto& [file, width] : standards) {
    if (width != 0) common.Require(file, width);
  }
  data.schema.width = common.width;
  data.missing = std::reduce(missing.begin(), missing.end());
  data.coordinates = std::ranges::max(coordinates);
  ranks.Share(
      data.bags.size(), [&](size_t bag) { return data.bags[bag].owner; },
      [&](size_t bag, Parcel& parcel) {
        parcel(data.bags[bag].size, data.bags[bag].contents);
        for (Source& source : data.bags[bag].sources) parcel(source.size);
      });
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
                std::ostream& notes) {
  FindFiles(folder, data, notes);
  DealFiles(data, *options.ranks);
  ShareSurveys(data, SurveyOwn(data, options.memory, notes));
  if (data.width() == 0) Place{folder}.Refuse("no bag's file has any rows");
  data.format = "a file for each bag";
}

}  // namespace mil
