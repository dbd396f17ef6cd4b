#include "sheaf/mil/read/rank_copies.h"

#include <sys/stat.h>

namespace sheaf::mil {
namespace {

/// Tells copies apart. Each machine has its own number for a shared device, so that is left out.
uint64_t IdentityOf(const std::string& path) {
  struct stat facts = {};
  stat(path.c_str(), &facts);
  return std::hash<std::string>()(Text(facts.st_ino, ' ', facts.st_size, ' ', facts.st_ctim.tv_sec,
                                       ' ', facts.st_ctim.tv_nsec));
}

/// What a rank knows of its copy of a file. The digest is 0 until it has read it.
struct FileCopy {
  uint64_t identity, digest;
};

/// Whether it falls to this rank to read its copy of a file, of which `all` has each rank's.
bool MustRead(const std::vector<std::vector<FileCopy>>& all, size_t file, int rank) {
  std::vector<int> holders;
  for (int other = 0; other < std::ssize(all); ++other) {
    if (all[other][file].identity != all[rank][file].identity) continue;
    if (all[other][file].digest != 0) return false;
    holders.push_back(other);
  }
  return holders[file % holders.size()] == rank;
}

}  // namespace

void RequireSameNames(const Cohort& data, const Ranks& ranks) {
  std::string names;
  for (const Bag& bag : data.bags) {
    for (const Source& source : bag.sources) names += source.file + '\0';
    names += '\0';
  }
  Parcel parcel;
  parcel(names);
  ranks.RequireSame("the bags' files",
                    Text(data.size(), " bags, whose files' names have the ", parcel.Checksum()));
}

void RequireSameCopies(const Cohort& data, const Ranks& ranks) {
  RequireSameNames(data, ranks);
  std::vector<const Source*> sources;
  std::vector<FileCopy> own;
  for (const Bag& bag : data.bags) {
    for (const Source& source : bag.sources) {
      sources.push_back(&source);
      own.push_back({IdentityOf(source.file), source.digest});
    }
  }
  std::vector<std::vector<FileCopy>> all = ranks.OfEach(own);
  for (size_t file = 0; file < own.size(); ++file) {
    if (MustRead(all, file, ranks.rank))
      own[file].digest = data.read_file(sources[file]->file).Digest();
  }
  all = ranks.OfEach(own);
  for (size_t file = 0; file < own.size(); ++file) {
    uint64_t any = 0;
    bool differ = false;
    for (const std::vector<FileCopy>& copies : all) {
      const auto [identity, digest] = copies[file];
      if (digest == 0) continue;
      differ = differ || (any != 0 && digest != any);
      any = digest;
      if (own[file].digest == 0 && identity == own[file].identity) own[file].digest = digest;
    }
    if (differ)
      ranks.RequireSame(sources[file]->file, Text("values with the checksum ", own[file].digest));
  }
}

}  // namespace sheaf::mil
