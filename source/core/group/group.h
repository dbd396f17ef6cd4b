// Making bags from ids and from other bags, and tensors that describe bags.
#pragma once

#include <vector>

#include "sheaf/core/segment/segments.h"

namespace sheaf {

/// What GroupBy gives.
struct GroupByResult {
  XTensor keys;   ///< The distinct ids in ascending order, of the ids' type and on their device.
  Segments bags;  ///< Bag k is the ascending positions of `keys[k]`.
};

/// Groups a vector of up to 2^31 - 1 integers, however sparse or negative. On a GPU it always
/// waits, for their range and for the number of bags.
GroupByResult GroupBy(const XTensor& ids);

/// What GroupBy gives for several columns.
struct GroupByColumnsResult {
  std::vector<XTensor> keys;  ///< For each column, each bag's id. The bags ascend by them.
  Segments bags;              ///< Bag k is the ascending rows that have the ids of place k.
};

/// Groups the rows that agree in all of several such vectors, as in `GroupBy({shops, days})`.
GroupByColumnsResult GroupBy(const std::vector<XTensor>& columns);

/// What SelectBags gives.
struct SelectBagsResult {
  XTensor rows;   ///< The members of the chosen bags, end to end, in Int64: the rows to Gather.
  Segments bags;  ///< The same bags, of the gathered rows.
};

/// A batch of the bags that the integers in the vector `which` name, in that order and on that
/// device; a bag may come twice. On a GPU it always waits for the number of rows.
SelectBagsResult SelectBags(const Segments& bags, const XTensor& which);

/// The number of each row's bag, in Int64. Each row must be in exactly one.
XTensor BagOfRows(const Segments& bags, Device device = Device::Cpu());

/// The number of members of each bag.
XTensor Lengths(const Segments& bags, Device device = Device::Cpu(),
                DataType dtype = DataType::Int64);

}  // namespace sheaf
