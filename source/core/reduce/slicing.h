// Turns a reduction's arguments into a Layout, the same way for every reduction.
#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "sheaf/core/kernel/layout.h"
#include "sheaf/core/math/formula.h"
#include "sheaf/core/reduce/over.h"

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

/// A reduction's tensors, arranged for the kernels. Two cases need a recorded copy: dimensions that
/// are not adjacent are brought together, and lists that are not a partition are gathered.
struct Sliced {
  XTensor x;
  XTensor weights;  ///< Of the order of x, or undefined.
  Slicing slicing;
};

/// The options that a reduction honours, besides keep_dim.
enum Honours : unsigned { kEmpty = 1, kWeights = 2, kCorrection = 4, kP = 8, kMethod = 16 };

Sliced SliceUp(const char* name, const XTensor& x, const Axes& over,
               const ReduceOptions& options = {}, unsigned honours = 0);

/// Whether each element is in exactly one slice.
bool IsPartition(const Axes& over);

/// Refuses Segments in which some row is not in exactly one bag.
void CheckPartition(const char* name, const Axes& over);

/// Gives a tensor of the arranged shape the order of dimensions that the caller's had.
XTensor RestoreOrder(const XTensor& y, const Slicing& slicing);

/// Turns indices into the arranged tensor into indices into the caller's.
XTensor RestoreIndices(const XTensor& indices, const Slicing& slicing);

/// `options.empty` for a result of `dtype`, or else `otherwise`.
Number EmptyValue(const char* name, const ReduceOptions& options, DataType dtype, Scalar otherwise);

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
