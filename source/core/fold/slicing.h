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
  Layout layout;
  std::shared_ptr<const Bags> bags;  ///< Null along dimensions.
  Shape input;                       ///< The shape that `layout` describes.
  Shape result;                      ///< The shape with one element for each slice.
  int first = 0;                     ///< Dimensions [first, end) of `input` are reduced.
  int end = 0;
  std::vector<int> order;  ///< How the dimensions were permuted to get `input`, if they were.
};

/// All the elements of `shape` as one slice.
Slicing OneSlice(const Shape& shape);

/// The rows of `shape` in `bags`; if those are not a partition, the rows are their members.
Slicing InBags(const Shape& shape, const std::shared_ptr<const Bags>& bags, Device device);

/// A reduction's tensors, arranged for the kernels.
struct Sliced {
  XTensor x;
  XTensor weights;  ///< Of the order of x, or undefined.
  Slicing slicing;
};

/// A tensor with an element for each element of the input.
Operand PerElement(const XTensor& x, const Slicing& slicing);

/// A tensor with an element for each slice, or plane `plane` of several such.
Operand PerSlice(const XTensor& y, const Slicing& slicing, int plane = 0);

/// The length of each slice. The Slicing's bags keep the memory.
Operand SliceLengths(const Slicing& slicing, Device device, DataType dtype);

Operand Constant(double value);

/// Weights as an operand.
struct Weighting {
  Weighting(const XTensor& weights, const Slicing& slicing);

  Operand operand;
  int64_t width;  ///< How many adjacent columns are one head.
  XTensor owner;  ///< The weights, copied out to the input's shape if strides cannot describe them.
};

/// A tensor of the input's shape and of the type and device of `like`, computed by a formula.
XTensor MapElements(const XTensor& like, const Slicing& slicing, Formula formula,
                    std::initializer_list<Operand> operands, int64_t width = 0);

/// The same for a tensor with an element for each slice, from PerSlice operands.
XTensor MapSlices(const XTensor& like, const Slicing& slicing, Formula formula,
                  std::initializer_list<Operand> operands);

}  // namespace sheaf::detail
