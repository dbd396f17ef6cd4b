#include "sheaf/operations/rank_rows.h"

#include "sheaf/core/order/rank.h"
#include "sheaf/operations/rows.h"

namespace sheaf::operations {

std::vector<Operation> RankRows() {
  using enum Parameter::Role;
  const std::vector<Parameter> masked = {{"x", Operand, true}, {"mask", Exact}};
  // clang-format off
  return {
      {.name = "count", .function = "Count", .arrays = masked,
       .options = Takes({"keepdims", "skip_nan"}), .gives = Gives::Other,
       .reduction = Reduction::Count, .reduce = detail::CountOver},
      {.name = "count_distinct", .function = "CountDistinct", .arrays = masked,
       .options = Takes({"keepdims", "skip_nan"}), .gives = Gives::Other,
       .reduction = Reduction::CountDistinct, .reduce = detail::CountDistinctOver},
      {.name = "rank", .function = "Rank", .arrays = masked,
       .options = Takes({"ties", "descending", "skip_nan"}), .gives = Gives::Other,
       .keeps_shape = true,
       .run = [](const Invocation& call, const Tensors& in) {
         const Options& options = call.options;
         return Tensors{
             Rank(in[0], call.over, {options.ties, options.descending, in[1], options.skip_nan})};
       },
       .outline = [](const Sketch& /*sketch*/, std::vector<Outline>& y) {
         y[0].type = Type::Float64;
       }}};
  // clang-format on
}

}  // namespace sheaf::operations
