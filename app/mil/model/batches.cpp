#include "mil/model/batches.h"

#include <algorithm>
#include <future>

namespace mil {

using namespace sheaf;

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

Batch Batches::Fill(std::span<const int64_t> members, const Scaling& scaling, Generator& generator,
                    XTensor& buffer) const {
  Indices lengths;
  for (const int64_t bag : members) lengths.push_back(RowsOf(bag));
  Batch batch{members, {}, Segments::FromLengths(lengths), {}};
  if (!buffer.defined() || buffer.dim(0) < batch.bags.rows()) {
    const Shape shape = {batch.bags.rows(), data_.width()};
    buffer = {};
    buffer = data_.in_memory() ? Zeros(shape) : Pinned(shape, device_);
  }
  batch.features = Slice(buffer, 0, batch.bags.rows());
  auto* out = batch.features.data<float>();
  for (const int64_t bag : members) {
    const Instances rows = data_.Load(bag);
    // Each row is taken with the chance of the rows still wanted among those still to come.
    for (int64_t r = 0, wanted = RowsOf(bag); wanted > 0; ++r) {
      const int64_t left = rows.size() - r;
      if (wanted < left && static_cast<int64_t>(generator() % left) >= wanted) continue;
      scaling.Apply(rows[r], out);
      out += data_.width();
      --wanted;
    }
    batch.coords.push_back(rows.size() == RowsOf(bag) ? rows.coords() : XTensor());
  }
  return batch;
}

void Batches::ForEach(const Indices& bags, const Scaling& scaling, uint64_t seed,
                      const std::function<void(const Batch&)>& visit) {
  const std::vector<std::span<const int64_t>> cuts = Cut(bags);
  Generator generator(seed);
  const auto start = [&](size_t i) {
    return std::async(data_.in_memory() ? std::launch::deferred : std::launch::async,
                      [&, i] { return Fill(cuts[i], scaling, generator, buffers_[i % 2]); });
  };
  if (cuts.empty()) return;
  std::future<Batch> next = start(0);
  for (size_t i = 0; i < cuts.size(); ++i) {
    Batch batch = next.get();
    if (i + 1 < cuts.size()) next = start(i + 1);
    batch.features = To(batch.features, device_);
    // A GPU copies from pinned memory in its own time, and the buffer will be filled again.
    if (!data_.in_memory()) Synchronize(device_);
    visit(batch);
  }
}

}  // namespace mil
