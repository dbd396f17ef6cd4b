// The tables of ranges have a word or two for each range and each row, whatever the arrays hold. So
// a compiler can make them.
#include "sheaf/operations/range_rows.h"

#include "sheaf/core/segment/ranges.h"
#include "sheaf/operations/columns.h"
#include "sheaf/operations/evaluate.h"

namespace sheaf::operations {
namespace {

Outline Integers(const Length& count) { return {{count * 2}, Type::Int32}; }

}  // namespace

std::vector<Operation> RangeRows() {
  using enum Parameter::Role;
  // clang-format off
  return {
      // Only bags from a pickle have an order, which is each place's row.
      {.name = "from_ranges", .function = "Segments::FromRanges",
       .arrays = {{"begins", Exact, true}, {"ends", Exact, true}, {"order", Exact}},
       .options = Takes({"rows"}), .domain = Domain::Nothing, .results = {"offsets", "keys"},
       .gives = Gives::Other,
       .group = [](const Invocation& call, const Tensors& in) {
         return detail::RangesOf("Segments::FromRanges", in[0], in[1], call.options.rows.value(),
                                 in[2]);
       },
       .outline = [](const Sketch& sketch, std::vector<Outline>& y) {
         const Length ranges = sketch.arrays[0]->size();
         y = {Integers(ranges + 1), Integers(ranges)};
       }},
      {.name = "from_windows", .function = "Windows",
       .arrays = {{"keys", Exact, true}, {"times", Exact, true}, {"at_keys", Exact, true},
                  {"at_times", Exact, true}},
       .options = Takes({"span"}), .domain = Domain::Nothing,
       .results = {"offsets", "keys", "sources"}, .gives = Gives::Other,
       .group = [](const Invocation& call, const Tensors& in) {
         return WindowsFrom({in.begin(), in.end()}, call.options.span);
       },
       .outline = [](const Sketch& sketch, std::vector<Outline>& y) {
         const Length queries = sketch.arrays[2]->size();
         y = {Integers(queries + 1), Integers(queries), Integers(sketch.arrays[0]->size())};
       }}};
  // clang-format on
}

}  // namespace sheaf::operations
