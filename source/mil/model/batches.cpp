#include "sheaf/mil/model/batches.h"

#include <algorithm>

#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/nested/coding.h"

namespace sheaf::mil {

namespace {

XTensor Take(const XTensor& from, const Indices& rows) {
  const DeferChecks known_good;
  return Gather(from, FromVector(rows, {std::ssize(rows)}, from.device()));
}

}  // namespace

int64_t Batches::LengthOf(int64_t bag) const {
  return data_.has_matrix() ? std::min(data_.bags[bag].size, limits_.sample) : RowsIn(data_, bag);
}

std::vector<std::span<const int64_t>> Batches::Cut(std::span<const int64_t> bags) const {
  std::vector<std::span<const int64_t>> cuts;
  while (!bags.empty()) {
    // Batches of nearly equal size, so that the last is not a few bags with a whole step's say.
    const int64_t most = std::ssize(bags) / ((std::ssize(bags) - 1) / limits_.bags + 1);
    int64_t size = 1;
    for (int64_t rows = LengthOf(bags[0]);
         size < most && (rows += LengthOf(bags[size])) <= limits_.rows;)
      ++size;
    cuts.push_back(bags.first(size));
    bags = bags.subspan(size);
  }
  return cuts;
}

Indices Batches::Interleaved(Indices bags) const {
  std::vector<double> middles(data_.size()), rows(workplace_.team->size);
  for (const int64_t bag : bags) {
    const auto size = static_cast<double>(LengthOf(bag));
    middles[bag] = (rows[data_.bags[bag].owner] += size) - size / 2;
  }
  for (const int64_t bag : bags) middles[bag] /= rows[data_.bags[bag].owner];
  SortBy(bags, [&](int64_t a, int64_t b) { return middles[a] < middles[b]; });
  return bags;
}

Indices Batches::Draw(int64_t bag, Generator& generator) const {
  Indices drawn;
  drawn.reserve(LengthOf(bag));
  // Each row is taken with the chance of the rows still wanted among those still to come.
  for (int64_t r = 0, wanted = LengthOf(bag); wanted > 0; ++r) {
    const int64_t left = data_.bags[bag].size - r;
    if (wanted < left && static_cast<int64_t>(generator() % left) >= wanted) continue;
    drawn.push_back(r);
    --wanted;
  }
  return drawn;
}

Stored Batches::AtHand(const Source& source) const {
  Stored stored = source.kept;
  // The cache has no coordinates, so a file that has some is read again for them.
  if (workplace_.cache && (stored.features.defined() || data_.coordinates == 0 || !wants_coords_)) {
    if (const XTensor kept = workplace_.cache->Find(source.id); kept.defined())
      stored.features = kept;
  }
  return stored;
}

XTensor Batches::Cached(int64_t id, const XTensor& rows) const {
  return workplace_.cache && !rows.device().is_cuda() ? workplace_.cache->Keep(id, rows) : rows;
}

void Batches::AddTableRows(Generator& generator, Batch& batch) const {
  Indices rows;
  rows.reserve(batch.bags.rows());
  for (const int64_t bag : batch.members) {
    for (const int64_t r : Draw(bag, generator)) rows.push_back(data_.bags[bag].rows[r]);
  }
  batch.parts = {To(Take(Cached(GpuCache::kTable, data_.table), rows), workplace_.device)};
}

void Batches::AddSources(int64_t bag, const std::function<Stored()>& next_file,
                         Generator& generator, Batch& batch) const {
  const bool is_whole = LengthOf(bag) == data_.bags[bag].size;
  const Indices drawn = is_whole ? Indices() : Draw(bag, generator);
  std::vector<XTensor>& coords = batch.coords.emplace_back();
  int64_t passed = 0;
  for (const Source& source : data_.bags[bag].sources) {
    Stored stored = source.size == 0 ? Stored() : AtHand(source);
    if (source.size != 0 && !stored.features.defined()) stored = next_file();
    coords.push_back(stored.coords);
    if (source.size == 0) continue;
    const XTensor features = Cached(source.id, stored.features);
    Indices rows(std::ranges::lower_bound(drawn, passed),
                 std::ranges::lower_bound(drawn, passed + source.size));
    for (int64_t& row : rows) row -= passed;
    if (is_whole || !rows.empty())
      batch.parts.push_back(To(is_whole ? features : Take(features, rows), workplace_.device));
    passed += source.size;
  }
}

void Batches::ForEach(const Indices& bags, uint64_t seed,
                      const std::function<void(Batch&)>& visit) const {
  const Ranks& team = *workplace_.team;
  std::vector<const Source*> streamed;
  Indices bytes;
  for (const int64_t bag : data_.is_table() ? Indices() : OwnOf(data_, team, bags)) {
    for (const Source& source : data_.bags[bag].sources) {
      if (source.size == 0 || source.kept.features.defined() || AtHand(source).features.defined())
        continue;
      streamed.push_back(&source);
      bytes.push_back(source.size * data_.width() * int64_t{sizeof(float)});
    }
  }
  ReadAhead<Stored> files(bytes, detail::ThreadsHere(),
                          [&](size_t i) { return Reread(data_, *streamed[i]); });
  Generator generator(seed);
  const std::vector<std::span<const int64_t>> cuts = Cut(bags);
  int64_t most = 0;
  for (const std::span<const int64_t> joint : cuts) {
    int64_t rows = 0;
    for (const int64_t bag : OwnOf(data_, team, joint)) rows += LengthOf(bag);
    most = std::max(most, std::min(rows, limits_.rows));
  }
  for (const std::span<const int64_t> joint : cuts) {
    const Indices members = OwnOf(data_, team, joint);
    Indices lengths;
    for (const int64_t bag : members) lengths.push_back(LengthOf(bag));
    Batch batch{joint, members, lengths, Segments::FromLengths(lengths), most};
    if (data_.has_matrix() && !data_.is_table()) {
      for (const int64_t bag : members)
        AddSources(
            bag, [&] { return files.Next(); }, generator, batch);
    } else if (data_.is_table() && !members.empty()) {
      AddTableRows(generator, batch);
    }
    visit(batch);
  }
}

}  // namespace sheaf::mil
