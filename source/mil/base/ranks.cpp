#include "sheaf/mil/base/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <fstream>

#include "sheaf/mil/base/text.h"

namespace sheaf::mil {

const Ranks& Alone() {
  static const Ranks alone;
  return alone;
}

void Ranks::RequireSameFile(const std::string& path) const {
  if (!are_several()) return;
  const std::ifstream file(path);
  std::string bytes = Text(file.rdbuf());
  Parcel parcel;
  parcel(bytes);
  RequireSame(path, file ? Text(bytes.size(), " bytes with ", parcel.Checksum()) : "no such file");
}

void Ranks::Share(size_t count, const std::function<int(size_t)>& owner_of,
                  const Carry& carry) const {
  if (!are_several()) return;
  Parcel own;
  for (size_t item = 0; item < count; ++item) {
    if (owner_of(item) == rank) carry(item, own);
  }
  // The bytes travel in words, behind their number.
  constexpr int64_t kWord = sizeof(int64_t);
  std::vector<int64_t> words(1 + (own.bytes().size() + kWord - 1) / kWord);
  words[0] = std::ssize(words);
  own.bytes().copy(reinterpret_cast<char*>(words.data() + 1), own.bytes().size());
  const XTensor all = AllGather(Wrap(words.data(), {std::ssize(words)}));
  std::vector<Parcel> parcels;
  for (const int64_t* at = all.data<int64_t>(); std::ssize(parcels) < size; at += *at)
    parcels.emplace_back(
        std::string_view(reinterpret_cast<const char*>(at + 1), (*at - 1) * kWord));
  for (size_t item = 0; item < count; ++item) {
    if (const int owner = owner_of(item); owner != rank) carry(item, parcels[owner]);
  }
}

std::vector<size_t> Ranks::TurnsAmong(size_t count) const {
  std::vector<size_t> items;
  for (size_t item = rank; item < count; item += size) items.push_back(item);
  return items;
}

void Ranks::ShareTurns(size_t count, const Carry& carry) const {
  Share(
      count, [&](size_t item) { return static_cast<int>(item % size); }, carry);
}

double Ranks::ShareOf(const std::vector<Limit>& limits) const {
  std::array<char, HOST_NAME_MAX + 1> machine = {};
  gethostname(machine.data(), HOST_NAME_MAX);
  std::vector<std::string> own;
  own.reserve(limits.size());
  for (const Limit& limit : limits) own.push_back(Text(machine.data(), ' ', limit.pool));
  const std::vector<std::vector<std::string>> all = OfEach(own);
  double least = INFINITY;
  for (size_t i = 0; i < limits.size(); ++i) {
    const auto sharers = std::ranges::count_if(
        all, [&](const auto& pools) { return std::ranges::count(pools, own[i]) != 0; });
    least = std::min(least, limits[i].amount / static_cast<double>(sharers));
  }
  return least;
}

}  // namespace sheaf::mil
