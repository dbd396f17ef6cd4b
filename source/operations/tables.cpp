#include "sheaf/operations/tables.h"

#include <algorithm>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/operations/words.h"
#include "sheaf/tensor/state.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// In the order of kTables.
enum Slot { kOffsets, kKeys, kSources, kSplit, kMembers, kBackSplit, kBackMembers };

XTensor Retyped(const XTensor& x, int64_t count, DataType dtype) {
  const TensorState& state = TensorState::Of(x);
  return TensorState::Make({count}, dtype, state.device, state.storage, state.data);
}

/// That table, if there is one, as `count` numbers.
XTensor Read(const Tables& tables, Slot slot, int64_t count, DataType dtype = DataType::Int64) {
  const XTensor& words = tables[slot];
  if (!words.defined()) return {};
  if (words.dtype() != DataType::Int32 || words.shape() != Shape{count * SizeOf(dtype) / 4}) {
    Fail("Segments", "the table `", kTables.at(slot), "`, which is ", words.dtype(), " of shape ",
         words.shape(), ", is not that of these bags");
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(AddressOf(words)) % 16 == 0;
  return Retyped(is_aligned ? words : CopyTo(words, words.device()), count, dtype);
}

Segments RestoredRanges(const Tables& tables, int64_t size, int64_t rows) {
  const auto [offsets, edges, longest] =
      CheckOffsets("Segments", Read(tables, kOffsets, size + 1), false, kUnknownRows);
  const int64_t places = tables[kSources].defined() ? tables[kSources].size() / 2 : 0;
  return Bags::Make({.bags = size,
                     .rows = rows,
                     .edges = edges,
                     .longest = longest,
                     .offsets = offsets,
                     .overlaps = true,
                     .begins = Read(tables, kKeys, size),
                     .order = Read(tables, kSources, places)});
}

}  // namespace

XTensor AsWords(const XTensor& x) {
  return x.defined() ? Retyped(x, BytesOf(x) / 4, DataType::Int32) : x;
}

size_t SlotOf(std::string_view table) {
  return std::ranges::find(kTables, table) - kTables.begin();
}

Length WordsOfKeys(const Length& count, const Length& bags) {
  // 0 for up to 256 bags, whose keys are bytes, and otherwise 1.
  const Length are_many = (bags + (Bags::kMostBags - 256)) / (Bags::kMostBags + 1);
  return (are_many * (count * 3 + -4) + count + 7) / 4;
}

Tensors CheckedTables(const Segments& bags, const std::vector<std::string_view>& names) {
  const Bags& inside = *Bags::Of(bags);
  const Tables all = TablesOf(bags, false);
  if (const XTensor& keys = inside.given().keys; keys.defined() && AreBytes(bags.size())) {
    LaunchLoop(inside.device(), FillKernel{static_cast<char*>(DataOf(keys)) + inside.edges(),
                                           DataType::Bool,
                                           BytesOf(keys) - inside.edges(),
                                           {}});
  }
  Tensors tables;
  for (const std::string_view name : names) tables.push_back(all.at(SlotOf(name)));
  return tables;
}

Tables TablesOf(const Segments& bags, bool all) {
  const Bags& inside = *Bags::Of(bags);
  const Bags::Given& given = inside.given();
  const Device device = inside.device();
  if (inside.is_ranged())
    return {AsWords(given.offsets), AsWords(given.begins), AsWords(given.order)};
  if (inside.has_sources() && !given.keys.defined()) Fail("TablesOf", "lists have no tables");
  Tables tables = {given.offsets, given.keys, given.sources};
  if (all && given.keys.defined()) tables[kSplit] = inside.SplitOn(device);
  if (all && inside.has_sources()) {
    const std::shared_ptr<const Bags> back = inside.TransposedOn(device);
    tables[kMembers] = inside.MembersOn(device);
    tables[kBackSplit] = back->SplitOn(device);
    tables[kBackMembers] = back->MembersOn(device);
  }
  for (XTensor& table : tables) table = AsWords(table);
  return tables;
}

Segments Restored(const Tables& tables, int64_t size, int64_t rows) {
  const bool has_keys = tables[kKeys].defined(), has_sources = tables[kSources].defined();
  if ((!has_keys && (has_sources || !tables[kOffsets].defined())) || size < 0 || rows < 0)
    Fail("Segments", "these are not the tables of ", size, " bags of ", rows, " rows");
  CheckBagCount("Segments", size);
  if (has_keys && tables[kOffsets].defined()) return RestoredRanges(tables, size, rows);
  const int64_t edges = has_sources ? tables[kSources].size() / 2 : rows;
  Bags::Given given{.bags = size,
                    .rows = rows,
                    .edges = edges,
                    .longest = edges,
                    .offsets = Read(tables, kOffsets, size + 1),
                    .keys = Read(tables, kKeys, WordsOfKeys(edges, size).value(), DataType::Int32),
                    .sources = Read(tables, kSources, edges),
                    .overlaps = has_sources,
                    .split = Read(tables, kSplit, size + 1 + edges),
                    .members = Read(tables, kMembers, edges)};
  if (tables[kBackSplit].defined() && tables[kBackMembers].defined()) {
    // With its split and its members known, nothing reads its keys or its sources.
    const XTensor members = Read(tables, kBackMembers, edges);
    given.transposed =
        std::make_shared<Bags>(Bags::Given{.bags = rows,
                                           .rows = size,
                                           .edges = edges,
                                           .longest = edges,
                                           .keys = members,
                                           .sources = members,
                                           .overlaps = true,
                                           .split = Read(tables, kBackSplit, rows + 1 + edges),
                                           .members = members});
  }
  return Bags::Make(std::move(given));
}

Loan::Loan(Segments bags, const void* table) : bags_(std::move(bags)), table_(table) {
  Bags::Of(bags_)->MarkLent();
}

std::shared_ptr<const Loan> Loan::For(const Tables& tables, int64_t size, int64_t rows,
                                      Device device, std::shared_ptr<const Loan> known) {
  const XTensor& leading = tables[tables[kOffsets].defined() ? kOffsets : kKeys];
  const void* const table = leading.defined() ? AddressOf(leading) : nullptr;
  TimelinePtr capture = CaptureOf(device);
  if (known && known->table_ == table && known->capture_ == capture &&
      known->bags_.size() == size && known->bags_.rows() == rows)
    return known;
  auto loan = std::make_shared<Loan>(Restored(tables, size, rows), table);
  loan->capture_ = std::move(capture);
  return loan;
}

void RestoreBags(Invocation& invocation, const Arrays& tables, const std::vector<int64_t>& sizes,
                 Device device, Loans* loans) {
  const size_t count = sizes.size() / 3;
  const size_t each = tables.size() == count * kCheckedTables ? kCheckedTables : kTables.size();
  if (sizes.size() != count * 3 || count > 2 || tables.size() != count * each)
    Fail(invocation.operation->name, tables.size(), " tables do not go with ", sizes.size(),
         " sizes");
  for (size_t i = 0; i < count; ++i) {
    Tables own;
    for (size_t slot = 0; slot < each; ++slot) own.at(slot) = tables[i * each + slot].bits;
    const int64_t size = sizes[3 * i], rows = sizes[3 * i + 1];
    if (loans != nullptr) loans->at(i) = Loan::For(own, size, rows, device, loans->at(i));
    const Segments bags = loans != nullptr ? loans->at(i)->bags() : Restored(own, size, rows);
    if (i == 0) invocation.over = bags;
    if (i == 1) invocation.key_bags = bags;
  }
}

std::pair<std::string_view, Arrays> RecipeOf(const Segments& bags) {
  const Bags& inside = *Bags::Of(bags);
  const Bags::Given& given = inside.given();
  const auto copy = [&](const XTensor& x) { return CopyTo(x, inside.device()); };
  if (inside.is_ranged()) {
    Arrays arrays = {copy(given.begins),
                     given.begins + inside.LengthsOn(inside.device(), DataType::Int64)};
    if (given.order.defined()) arrays.emplace_back(copy(given.order));
    return {"from_ranges", arrays};
  }
  if (!given.keys.defined()) {
    if (inside.has_sources()) Fail("RecipeOf", "no operation makes bags of lists");
    return {"from_offsets", {copy(given.offsets)}};
  }
  const XTensor keys =
      AreBytes(given.bags)
          ? Widened({Retyped(given.keys, given.edges, DataType::Bool), Type::UInt8})
          : copy(given.keys);
  if (inside.has_sources()) return {"from_edges", {copy(given.sources), keys}};
  return {"from_keys", {keys}};
}

}  // namespace sheaf::operations
