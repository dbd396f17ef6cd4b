#include "sheaf/operations/tables.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/operations/words.h"
#include "sheaf/tensor/locks.h"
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

/// Bags that Restored can find, by the address of their offsets or keys. No other tensor can have
/// that while they live.
class Loan {
 public:
  explicit Loan(Segments bags) : bags_(std::move(bags)), address_(KeyOf(bags_)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    const std::lock_guard lock(TableLock(&All()));
    const auto found = All().find(address_);
    if (found != All().end() && found->second.expired()) All().erase(found);
  }

  static std::shared_ptr<const Loan> Of(const Segments& bags) {
    if (std::shared_ptr<const Loan> known = At(KeyOf(bags))) return known;
    auto loan = std::make_shared<const Loan>(bags);
    Bags::Of(bags)->MarkLent();
    const std::lock_guard lock(TableLock(&All()));
    if (loan->address_ != nullptr) All()[loan->address_] = loan;
    return loan;
  }

  static std::shared_ptr<const Loan> At(const void* address) {
    const std::lock_guard lock(TableLock(&All()));
    const auto found = All().find(address);
    return found == All().end() ? nullptr : found->second.lock();
  }

  const Segments& bags() const { return bags_; }

 private:
  static const void* KeyOf(const Segments& bags) {
    const Bags::Given& given = Bags::Of(bags)->given();
    return AddressOf(given.keys.defined() ? given.keys : given.offsets);
  }

  static std::unordered_map<const void*, std::weak_ptr<const Loan>>& All() {
    static auto* const all = new std::unordered_map<const void*, std::weak_ptr<const Loan>>;
    return *all;
  }

  Segments bags_;
  const void* address_;
};

/// Lent bags come with all that they have worked out. A graph that is captured must not use them,
/// as its replays will find other numbers in the tables.
std::optional<Segments> Found(const Tables& tables, int64_t size, int64_t rows, Device device) {
  const std::shared_ptr<const Loan> loan =
      Loan::At(AddressOf(tables[tables[kKeys].defined() ? kKeys : kOffsets]));
  if (!loan || CaptureOf(device)) return std::nullopt;
  const Bags& bags = *Bags::Of(loan->bags());
  const auto address = [](const XTensor& x) { return x.defined() ? AddressOf(x) : nullptr; };
  if (bags.is_captured() || bags.size() != size || bags.rows() != rows ||
      address(bags.given().sources) != address(tables[kSources]))
    return std::nullopt;
  return loan->bags();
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

}  // namespace

XTensor AsWords(const XTensor& x) {
  return x.defined() ? Retyped(x, BytesOf(x) / 4, DataType::Int32) : x;
}

Length WordsOfKeys(const Length& count, const Length& bags) {
  // 0 for up to 256 bags, whose keys are bytes, and otherwise 1.
  const Length are_many = (bags + (Bags::kMostBags - 256)) / (Bags::kMostBags + 1);
  return (are_many * (count * 3 + -4) + count + 7) / 4;
}

Tensors CheckedTables(const Segments& bags, const std::vector<std::string_view>& names) {
  const Bags& inside = *Bags::Of(bags);
  const Tables all = TablesOf(bags, false);
  if (const XTensor& keys = all[kKeys]; keys.defined() && AreBytes(bags.size())) {
    LaunchLoop(inside.device(), FillKernel{static_cast<char*>(DataOf(keys)) + inside.edges(),
                                           DataType::Bool,
                                           BytesOf(keys) - inside.edges(),
                                           {}});
  }
  Tensors tables;
  for (const std::string_view name : names) {
    const XTensor& table = all.at(std::ranges::find(kTables, name) - kTables.begin());
    // No keys make no bags, which are kept as offsets.
    tables.push_back(table.defined() ? table : Filled({1}, DataType::Int32, inside.device()));
  }
  return tables;
}

Tables TablesOf(const Segments& bags, bool all) {
  const Bags& inside = *Bags::Of(bags);
  const Bags::Given& given = inside.given();
  const Device device = inside.device();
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

std::shared_ptr<const void> Lend(const Segments& bags) { return Loan::Of(bags); }

Segments Restored(const Tables& tables, int64_t size, int64_t rows, Device device) {
  const bool has_keys = tables[kKeys].defined(), has_sources = tables[kSources].defined();
  if (has_keys == tables[kOffsets].defined() || (has_sources && !has_keys) || size < 0 || rows < 0)
    Fail("Segments", "these are not the tables of ", size, " bags of ", rows, " rows");
  CheckBagCount("Segments", size);
  const std::optional<Segments> lent = Found(tables, size, rows, device);
  if (lent && !tables[kSplit].defined()) return *lent;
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
  if (lent) given.keeper = Bags::Of(*lent);
  Segments bags = Bags::Make(std::move(given));
  if (lent) Bags::Of(bags)->MarkLent();
  return bags;
}

void RestoreBags(Invocation& invocation, const Arrays& tables, const std::vector<int64_t>& sizes,
                 Device device) {
  if (sizes.size() % 2 != 0 || sizes.size() > 4 ||
      tables.size() * 2 != sizes.size() * kTables.size())
    Fail(invocation.operation->name, tables.size(), " tables do not go with ", sizes.size(),
         " sizes");
  for (size_t i = 0; i < sizes.size() / 2; ++i) {
    Tables own;
    for (size_t slot = 0; slot < own.size(); ++slot)
      own.at(slot) = tables[i * own.size() + slot].bits;
    const Segments bags = Restored(own, sizes[2 * i], sizes[2 * i + 1], device);
    if (i == 0) invocation.over = bags;
    if (i == 1) invocation.key_bags = bags;
  }
}

std::pair<std::string_view, Arrays> RecipeOf(const Segments& bags) {
  const Bags& inside = *Bags::Of(bags);
  const Bags::Given& given = inside.given();
  const auto copy = [&](const XTensor& x) { return CopyTo(x, inside.device()); };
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
