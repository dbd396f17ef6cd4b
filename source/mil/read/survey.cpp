#include "sheaf/mil/read/survey.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "sheaf/mil/base/progress.h"
#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/read/bag_file.h"
#include "sheaf/mil/read/rank_copies.h"

namespace sheaf::mil {
namespace {

/// A summary saves reading its bag again, but takes 32 bytes for each feature. Only large bags keep
/// theirs, and only up to a total.
constexpr int64_t kFewestRowsSummarised = 256;
constexpr int64_t kMostSummaryBytes = 32 << 20;

/// All that is learnt from a file when it is first read.
struct Surveyed {
  Stored stored;
  Examined rows = {};
  uint64_t digest = 0;
  std::string fault = {};  ///< Why it cannot be used, if it cannot.
};

Surveyed Survey(const Cohort& data, const std::string& path, bool wants_digest) {
  Surveyed file;
  try {
    file.stored = data.read_file(path);
  } catch (const InputError& error) {
    file.fault = error.message();
    if (const size_t named = file.fault.find(path + ": "); named != std::string::npos)
      file.fault.erase(0, named + path.size() + 2);
    return file;
  }
  if (wants_digest) file.digest = file.stored.Digest();
  if (file.stored.features.size() == 0) return file;
  file.rows = Examine(file.stored.features);
  if (const std::optional<int64_t> feature = file.rows.FirstInfinite())
    file.fault = Text("feature ", *feature + 1, " holds a value that is not a finite Float32");
  return file;
}

int64_t BytesIn(const std::string& path) {
  std::error_code unreadable;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, unreadable));
  return unreadable ? 0 : size;
}

/// What the files that have rows must agree on, for one of them. A model has the width 0.
struct FileFacts {
  std::string file;
  int64_t width = 0;
  std::string encoder = {};
};

/// The files that have each value, in the order of their first ones.
template <class Value>
class FilesByValue {
 public:
  struct Group {
    Value value;
    std::vector<std::string> files;

    std::string Named() const { return Joined(files, ", "); }
  };

  void Add(const Value& value, const std::string& file) {
    const size_t place = places_.emplace(value, groups.size()).first->second;
    if (place == groups.size()) groups.push_back({value, {}});
    groups[place].files.push_back(file);
  }

  const Group& Largest() const {
    return *std::ranges::max_element(groups, {},
                                     [](const Group& group) { return group.files.size(); });
  }

  /// `a, b: what(value); c: what(value)`, without the group `but`.
  template <class What>
  std::string Listed(const What& what, const Group* but = nullptr) const {
    std::vector<std::string> items;
    for (const Group& group : groups) {
      if (&group != but) items.push_back(Text(group.Named(), ": ", what(group.value)));
    }
    return Joined(items, "; ");
  }

  std::vector<Group> groups;

 private:
  std::map<Value, size_t> places_;
};

void DealFiles(Cohort& data, const Ranks& ranks) {
  if (!ranks.are_several()) return;
  RequireSameNames(data, ranks);
  // Copies of a file may differ in size and still hold the same values, so one rank's sizes count.
  Indices bytes(data.size());
  for (int64_t bag = 0; bag < data.size() && ranks.is_first(); ++bag) {
    for (const Source& source : data.bags[bag].sources) bytes[bag] += BytesIn(source.file);
  }
  ranks.ShareTurns(1, [&](size_t /*item*/, Parcel& parcel) { parcel(bytes); });
  Deal(data, ranks, bytes);
}

/// Gives the facts of each bag's files, for the bags of this rank.
std::vector<std::vector<FileFacts>> SurveyOwn(Cohort& data, const ReadOptions& options,
                                              bool drops_models, const Notices& notices) {
  const Indices own = OwnOf(data, *options.team, Count(data.size()));
  std::vector<std::string> paths;
  Indices bytes;
  for (const int64_t bag : own) {
    for (const Source& source : data.bags[bag].sources)
      bytes.push_back(BytesIn(paths.emplace_back(source.file)));
  }
  Progress progress(notices, "reading", static_cast<double>(paths.size()));
  // A digest serves to compare ranks' copies, and to notice a change in a file that is read again.
  std::atomic<bool> wants_digests = options.team->are_several();
  // With a spare reader, no core waits for the longest file.
  ReadAhead<Surveyed> files(bytes, detail::ThreadsHere() + 1,
                            [&](size_t i) { return Survey(data, paths[i], wants_digests); });
  int64_t memory = options.memory, id = 0;
  std::vector<std::vector<FileFacts>> facts(data.size());
  FilesByValue<std::string> faults;
  int64_t room = kMostSummaryBytes / sizeof(FeatureSummary);
  for (const int64_t number : own) {
    Bag& bag = data.bags[number];
    for (Source& source : bag.sources) {
      const Surveyed file = files.Next();
      progress.Advance(1);
      source.id = id++;
      source.digest = file.digest;
      if (!file.fault.empty() && drops_models && HoldsModel(source.file)) {
        facts[number].push_back({source.file});
      } else if (!file.fault.empty()) {
        faults.Add(file.fault, source.file);
      }
      if (!file.fault.empty() || file.stored.features.size() == 0) continue;
      facts[number].push_back({source.file, file.stored.features.dim(1), file.stored.encoder});
      AddRows(file.rows, source, bag, data);
      source.patch = file.stored.patch;
      if (file.stored.coords.defined())
        data.coordinates = std::max(data.coordinates, file.stored.coords.dim(1));
      if (file.stored.bytes() > memory) {
        wants_digests = true;
        if (source.digest == 0) source.digest = file.stored.Digest();
        continue;
      }
      memory -= file.stored.bytes();
      source.kept = file.stored;
      // A split may leave many bags out.
      if (options.on_kept && data.splits.empty()) options.on_kept(source);
    }
    if (bag.size < kFewestRowsSummarised || room < std::ssize(bag.summary)) bag.summary = Summary();
    room -= std::ssize(bag.summary);
  }
  if (!faults.groups.empty()) throw InputError(faults.Listed(std::identity()));
  return facts;
}

/// Tells every rank what the others have found in their files.
void ShareSurveys(Cohort& data, const Ranks& ranks, std::vector<std::vector<FileFacts>>& facts) {
  const Indices missing = ranks.OfEach(data.missing);
  data.missing = std::reduce(missing.begin(), missing.end());
  data.coordinates = std::ranges::max(ranks.OfEach(data.coordinates));
  ranks.Share(
      data.bags.size(), [&](size_t bag) { return data.bags[bag].owner; },
      [&](size_t bag, Parcel& parcel) {
        size_t count = facts[bag].size();
        parcel(data.bags[bag].size, data.bags[bag].contents, count);
        for (Source& source : data.bags[bag].sources) parcel(source.size, source.patch);
        facts[bag].resize(count);
        for (auto& [file, width, encoder] : facts[bag]) parcel(file, width, encoder);
      });
}

int64_t CommonWidth(const FilesByValue<int64_t>& widths) {
  if (widths.groups.empty()) return 0;
  const auto& usual = widths.Largest();
  if (widths.groups.size() == 1) return usual.value;
  throw InputError(Text(
      widths.Listed([](int64_t width) { return Text("there are ", width, " features"); }, &usual),
      ", but ", usual.files[0], " has ", usual.value));
}

/// Files that name no encoder are taken to have the others'.
std::string CommonEncoder(const FilesByValue<std::string>& encoders, bool may_mix,
                          Notices& notices) {
  if (encoders.groups.empty()) return "";
  const auto& usual = encoders.Largest();
  if (encoders.groups.size() == 1) return usual.value;
  const std::string mixture =
      Text(encoders.Listed([](const std::string& name) { return "the encoder is " + Quoted(name); },
                           &usual),
           ", but that of ", usual.files[0], " is ", Quoted(usual.value));
  if (!may_mix)
    throw InputError(Text(mixture,
                          "; extract all the features with one encoder, or if these are "
                          "names of the same one, pass ",
                          Setting{"mixed_encoders"}));
  notices.Add("mixed_encoders", "the files name ", encoders.groups.size(),
              " encoders, which are taken for one");
  return "";
}

}  // namespace

std::vector<std::string> SurveyFiles(Cohort& data, const ReadOptions& options, bool drops_models,
                                     Notices& notices) {
  data.read_file = [locates = options.locates](const std::string& path) {
    return ReadBagFile(path, locates);
  };
  DealFiles(data, *options.team);
  std::vector<std::vector<FileFacts>> facts = SurveyOwn(data, options, drops_models, notices);
  ShareSurveys(data, *options.team, facts);
  std::vector<std::string> models;
  FilesByValue<int64_t> widths;
  FilesByValue<std::string> encoders;
  Indices by_owner = Count(data.size());
  SortBy(by_owner, [&](int64_t a, int64_t b) { return data.bags[a].owner < data.bags[b].owner; });
  for (const int64_t bag : by_owner) {
    for (const auto& [file, width, encoder] : facts[bag]) {
      if (width == 0) models.push_back(file);
      if (width != 0) widths.Add(width, file);
      if (!encoder.empty()) encoders.Add(encoder, file);
    }
  }
  data.encoder = CommonEncoder(encoders, options.mixes_encoders, notices);
  data.schema.width = CommonWidth(widths);
  std::ranges::sort(models);
  std::erase_if(data.bags, [&](const Bag& bag) {
    return std::ranges::binary_search(models, bag.sources[0].file);
  });
  return models;
}

}  // namespace sheaf::mil
