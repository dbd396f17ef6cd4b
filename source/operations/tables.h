// Bags as plain tensors, so that a compiled program groups once and passes the tables on.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "sheaf/operations/evaluate.h"

namespace sheaf::operations {

/// The tables of bags. Each is a vector of Int32 words, whatever it holds, as a compiler may have
/// no 64-bit integers. The first three are checked copies of what the bags were made from. The
/// others can be worked out from those: the split of the keys, each edge's row in that order, and
/// the same two for the transposed edges, which gradients read. Ranges have their offsets, their
/// begins in place of keys, and any order in place of sources.
inline constexpr std::array<std::string_view, 7> kTables = {
    "offsets", "keys", "sources", "split", "members", "back_split", "back_members"};

inline constexpr size_t kCheckedTables = 3;

/// A tensor for each of kTables, or an undefined one.
using Tables = std::array<XTensor, kTables.size()>;

/// The bags' own checked tables, or with `all` every one that they can have. None may be changed.
Tables TablesOf(const Segments& bags, bool all);

/// The bags whose tables these are, without any work. The sizes of the
/// tables are checked, but what they hold is trusted. They must outlive the bags.
Segments Restored(const Tables& tables, int64_t size, int64_t rows);

/// Bags on loan to compiled code, which passes only their checked tables from step to step. If the
/// memory of those holds the loan, all steps share what any of them works out, as eager calls do.
class Loan {
 public:
  /// `table` is where the offsets or the keys are that the steps will be given.
  Loan(Segments bags, const void* table);

  const Segments& bags() const { return bags_; }

  /// A loan of the bags of these tables, for this thread's work on `device`: `known` if it serves,
  /// and otherwise a new one. The tables must outlive that.
  static std::shared_ptr<const Loan> For(const Tables& tables, int64_t size, int64_t rows,
                                         Device device, std::shared_ptr<const Loan> known);

  /// Whether it serves only while one graph is captured, whose replays find other numbers in the
  /// tables.
  bool is_captured() const { return capture_ != nullptr; }

 private:
  Segments bags_;
  const void* table_;
  std::shared_ptr<const void> capture_;
};

using Loans = std::vector<std::shared_ptr<const Loan>>;

/// Gives an invocation its bags, if any, and then those of its keys. Each has all its tables or
/// only the checked ones, and the three numbers of BagSizes. If there are `loans`, each has one or
/// null, which becomes the one that is used.
void RestoreBags(Invocation& invocation, const Arrays& tables, const std::vector<int64_t>& sizes,
                 Device device, Loans* loans = nullptr);

/// The name of an operation that makes the same bags, and copies of its arrays.
std::pair<std::string_view, Arrays> RecipeOf(const Segments& bags);

}  // namespace sheaf::operations
