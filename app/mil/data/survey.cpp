#include "mil/data/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mil/data/bag_file.h"
#include "mil/progress.h"
#include "mil/threads.h"

namespace mil {
namespace {

/// A summary saves reading its bag again, but takes 32 bytes for each feature. Only large bags keep
/// theirs, and only up to a total.
constexpr int64_t kFewestRowsSummarised = 256;
constexpr int64_t kMostSummaryBytes = 32 << 20;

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
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, unreadable));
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
  ranks.ShareTurns(ranks.size, [&](size_t rank, Parcel& parcel) {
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

void SurveyFiles(Dataset& data, const ReadOptions& options, std::ostream& notes) {
  DealFiles(data, *options.ranks);
  ShareSurveys(data, SurveyOwn(data, options.memory, notes));
}

}  // namespace mil
