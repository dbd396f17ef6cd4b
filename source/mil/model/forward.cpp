#include "sheaf/mil/model/forward.h"

#include <algorithm>

namespace sheaf::mil {

Forward::Forward(const Pipeline& model, const Cohort& data, Device device, int64_t batch_rows)
    : network_(model.network),
      // More rows would be no quicker on a CPU, and their views take over 3 kB each.
      most_rows_(device.is_cuda() ? batch_rows : std::min<int64_t>(batch_rows, 8192)),
      inputs_(model.scaling, device, {.centring = model.architecture.centring}) {
  if (!data.has_matrix()) records_.emplace(model.coding, data, device);
}

void Forward::Encode(const Batch& batch, bool centres, const Visit& visit) {
  const int64_t rows = batch.bags.rows();
  if (centres && rows <= most_rows_) return visit(0, network_.Encode(inputs_.Whole(batch)));
  const XTensor shift = centres ? inputs_.ShiftOfOnly(batch) : XTensor();
  for (int64_t first = 0; first < rows; first += most_rows_)
    visit(first,
          network_.Encode(inputs_.Piece(batch, first, std::min(first + most_rows_, rows), shift)));
}

XTensor Forward::Heads(const Batch& batch, const Visit& visit) {
  if (records_) return network_.Heads(records_->Take(batch.members));
  const bool is_whole = batch.bags.rows() <= most_rows_;
  XTensor outputs;
  std::vector<Condensed> pieces;
  Encode(batch, true, [&](int64_t first, const Encoded& views) {
    if (is_whole) {
      outputs = network_.Heads(views, batch.bags);
    } else {
      pieces.push_back(network_.Condense(views));
    }
    if (visit) visit(first, views);
  });
  return is_whole ? outputs : network_.HeadsOfPieces(pieces, batch.bags.rows());
}

}  // namespace sheaf::mil
