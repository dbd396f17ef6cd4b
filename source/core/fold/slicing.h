// How a tensor falls into slices, and formulas over them. Nothing here records a link.
#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "sheaf/core/map/formula.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// How a tensor falls into slices. It holds no elements, so gradient rules carry it.
struct Slicing {
  /// For kernels that go bag by bag.
  Layout layout() const;
  /// For kernels that write every element.
  Layout cells() const;

  Layout sizes;  ///< A layout without its tables, which bags make when they are first needed.
  std::shared_ptr<const Bags> bags;  ///< Null along dimensions.
  Shape input;                       ///< The shape that the layout describes.
  Shape result;                      ///< The shape with one element for each slice.
  int first = 0;                     ///< Dimensions [first, end) of `input` are reduced.
  int end = 0;
  std::vector<int> order;  ///< How the dimensions were permuted to get `input`, if they were.
  Device device = Device::Cpu();  ///< For bags.
};

/// All the elements of `shape` as one slice.
Slicing OneSlice(const Shape& shape);

/// The rows of `shape` in `bags`.
Slicing InBags(const Shape& shape, const std::shared_ptr<const Bags>& bags, Device device);

/// For bags from lists or edges: the rows of the result, in a bag for each row of the input.
Slicing Transposed(const Slicing& slicing);

/// A reduction's tensors, arranged for the kernels.
struct Sliced {
  bool omits() const { return mask.defined() || skips_nan; }

  XTensor x;
  XTensor weights;  ///< Of the order of x, or undefined.
  Slicing slicing;
  bool by_member = false;  ///< The weights have a row for each member, not for each row.
  XTensor mask = {};       ///< Of the order of x, or undefined.
  bool skips_nan = false;  ///< Only for floats.
};

/// A tensor with an element for each element of the input.
Operand PerElement(const XTensor& x, const Slicing& slicing);

/// A tensor with an element for each slice, or plane `plane` of several such.
Operand PerSlice(const XTensor& y, const Slicing& slicing, int plane = 0);

/// The length of each bag, which the bags keep.
XTensor LengthsOfBags(const Slicing& slicing, DataType dtype);

/// The length of each slice. The Slicing's bags keep the memory.
Operand SliceLengths(const Slicing& slicing, Device device, DataType dtype);

Operand Constant(double value);

/// Weights as an operand.
struct Weighting {
  Weighting(const XTensor& weights, const Slicing& slicing, bool by_member = false);

  Operand operand;
  int64_t width;  ///< How many adjacent columns are one head.
  XTensor owner;  ///< The weights, copied out to the input's shape if strides cannot describe them.
};

/// A tensor of the input's shape and of the type and device of `like`, computed by a formula.
/// A row that is in several bags gets the sum.
XTensor MapElements(const XTensor& like, const Slicing& slicing, Formula formula,
                    std::initializer_list<Operand> operands, int64_t width = 0);

/// The same for a tensor with an element for each slice, from PerSlice operands.
XTensor MapSlices(const XTensor& like, const Slicing& slicing, Formula formula,
                  std::initializer_list<Operand> operands);

}  // namespace sheaf::detail
