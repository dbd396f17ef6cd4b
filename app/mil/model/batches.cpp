#include "mil/model/batches.h"

#include <algorithm>

#include "mil/threads.h"

namespace mil {

using namespace sheaf;

namespace {

XTensor Take(const XTensor& from, const Indices& rows) {
  const DeferChecks known_good;
  return Gather(from, FromVector(rows, {std::ssize(rows)}, from.device()));
}

bool IsStreamed(const Source& source) {
  return source.size != 0 && !source.kept.features.defined();
}

}  // namespace

std::vector<std::span<const int64_t>> Batches::Cut(std::span<const int64_t> bags) const {
  std::vector<std::span<const int64_t>> cuts;
  while (!bags.empty()) {
    // Batches of nearly equal size, so that the last is not a few bags with a whole step's say.
    const int64_t most = std::ssize(bags) / ((std::ssize(bags) - 1) / limits_.bags + 1);
    int64_t size = 1;
    for (int64_t rows = RowsOf(bags[0]);
         size < most && (rows += RowsOf(bags[size])) <= limits_.rows;)
      ++size;
    cuts.push_back(bags.first(size));
    bags = bags.subspan(size);
  }
  return cuts;
}

Indices Batches::Interleaved(Indices bags) const {
  std::vector<double> middles(data_.size()), rows(data_.ranks->size);
  for (const int64_t bag : bags) {
    const auto size = static_cast<double>(RowsOf(bag));
    middles[bag] = (rows[data_.bags[bag].owner] += size) - size / 2;
  }
  for (const int64_t bag : bags) middles[bag] /= rows[data_.bags[bag].owner];
  SortBy(bags, [&](int64_t a, int64_t b) { return middles[a] < middles[b]; });
  return bags;
}

Indices Batches::Draw(int64_t bag, Generator& generator) const {
  Indices drawn;
  drawn.reserve(RowsOf(bag));
  // Each row is taken with the chance of the rows still wanted among those still to come.
  for (int64_t r = 0, wanted = RowsOf(bag); wanted > 0; ++r) {
    const int64_t left = data_.bags[bag].size - r;
    if (wanted < left && static_cast<int64_t>(generator() % left) >= wanted) continue;
    drawn.push_back(r);
    --wanted;
  }
  return drawn;
}

std::vector<XTensor> Batches::Fill(int64_t bag, const Scaler& scaler,
                                   const std::function<Stored()>& next_file, Generator& generator,
                                   const XTensor& out) const {
  const bool is_whole = out.dim(0) == data_.bags[bag].size;
  const Indices drawn = is_whole ? Indices() : Draw(bag, generator);
  std::vector<XTensor> coords;
  int64_t passed = 0, filled = 0;
  for (const Source& source : data_.bags[bag].sources) {
    Stored stored = IsStreamed(source) ? next_file() : source.kept;
    coords.push_back(stored.coords);
    if (source.size == 0) continue;
    data_.KeepOn(device_, stored.features);
    if (stored.features.device().is_cuda()) source.kept = stored;
    Indices rows(std::ranges::lower_bound(drawn, passed),
                 std::ranges::lower_bound(drawn, passed + source.size));
    for (int64_t& row : rows) row -= passed;
    const int64_t count = is_whole ? source.size : std::ssize(rows);
    if (count != 0)
      scaler.Apply(is_whole ? stored.features : Take(stored.features, rows),
                   Slice(out, filled, filled + count));
    passed += source.size;
    filled += count;
  }
  return coords;
}

void Batches::ForEach(const Indices& bags, const Scaling& scaling, uint64_t seed,
                      const std::function<void(const Batch&)>& visit) const {
  std::vector<const Source*> streamed;
  Indices bytes;
  for (const int64_t bag : data_.OwnOf(bags)) {
    for (const Source& source : data_.bags[bag].sources) {
      if (!IsStreamed(source)) continue;
      streamed.push_back(&source);
      bytes.push_back(source.size * data_.width() * BytesOf(DataType::Float32));
    }
  }
  ReadAhead<Stored> files(bytes, ThreadCount(),
                          [&](size_t i) { return data_.Reread(*streamed[i]); });
  const Scaler scaler(scaling, data_.missing > 0, device_);
  Generator generator(seed);
  const std::vector<std::span<const int64_t>> cuts = Cut(bags);
  int64_t most = 0;
  for (const std::span<const int64_t> joint : cuts) {
    int64_t rows = 0;
    for (const int64_t bag : data_.OwnOf(joint)) rows += RowsOf(bag);
    most = std::max(most, rows);
  }
  const XTensor room = Zeros({most, data_.width()}, device_);
  for (const std::span<const int64_t> joint : cuts) {
    const Indices members = data_.OwnOf(joint);
    Indices lengths;
    for (const int64_t bag : members) lengths.push_back(RowsOf(bag));
    Batch batch{joint, members, {}, Segments::FromLengths(lengths), {}};
    batch.features = Slice(room, 0, batch.bags.rows());
    if (data_.in_memory() && !members.empty()) {
      Indices rows;
      for (const int64_t bag : members) {
        for (const int64_t r : Draw(bag, generator)) rows.push_back(data_.bags[bag].rows[r]);
      }
      data_.KeepOn(device_, data_.kept_table);
      scaler.Apply(Take(data_.kept_table, rows), batch.features);
    }
    for (int64_t i = 0, first = 0; !data_.in_memory() && i < std::ssize(members);
         first += lengths[i++]) {
      batch.coords.push_back(Fill(
          members[i], scaler, [&] { return files.Next(); }, generator,
          Slice(batch.features, first, first + lengths[i])));
    }
    visit(batch);
  }
}

}  // namespace mil
