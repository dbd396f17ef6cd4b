// Comparing and choosing, element by element, with broadcasting. Comparisons give Bool, and with
// NaN only NotEqual is true.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// a == b.
XTensor Equal(const XTensor& a, const XTensor& b);
XTensor Equal(const XTensor& a, Scalar b);
XTensor operator==(const XTensor& a, const XTensor& b);
XTensor operator==(const XTensor& a, Scalar b);
XTensor operator==(Scalar a, const XTensor& b);

/// a != b.
XTensor NotEqual(const XTensor& a, const XTensor& b);
XTensor NotEqual(const XTensor& a, Scalar b);
XTensor operator!=(const XTensor& a, const XTensor& b);
XTensor operator!=(const XTensor& a, Scalar b);
XTensor operator!=(Scalar a, const XTensor& b);

/// a < b.
XTensor Less(const XTensor& a, const XTensor& b);
XTensor Less(const XTensor& a, Scalar b);
XTensor operator<(const XTensor& a, const XTensor& b);
XTensor operator<(const XTensor& a, Scalar b);
XTensor operator<(Scalar a, const XTensor& b);

/// a <= b.
XTensor LessOrEqual(const XTensor& a, const XTensor& b);
XTensor LessOrEqual(const XTensor& a, Scalar b);
XTensor operator<=(const XTensor& a, const XTensor& b);
XTensor operator<=(const XTensor& a, Scalar b);
XTensor operator<=(Scalar a, const XTensor& b);

/// a > b.
XTensor Greater(const XTensor& a, const XTensor& b);
XTensor Greater(const XTensor& a, Scalar b);
XTensor operator>(const XTensor& a, const XTensor& b);
XTensor operator>(const XTensor& a, Scalar b);
XTensor operator>(Scalar a, const XTensor& b);

/// a >= b.
XTensor GreaterOrEqual(const XTensor& a, const XTensor& b);
XTensor GreaterOrEqual(const XTensor& a, Scalar b);
XTensor operator>=(const XTensor& a, const XTensor& b);
XTensor operator>=(const XTensor& a, Scalar b);
XTensor operator>=(Scalar a, const XTensor& b);

/// Whether an element is NaN, which no integer is.
XTensor IsNan(const XTensor& x);

/// Whether both of two Bool elements are true.
XTensor LogicalAnd(const XTensor& a, const XTensor& b);
XTensor operator&&(const XTensor& a, const XTensor& b);

/// Whether either of two Bool elements is true.
XTensor LogicalOr(const XTensor& a, const XTensor& b);
XTensor operator||(const XTensor& a, const XTensor& b);

/// Whether a Bool element is false.
XTensor LogicalNot(const XTensor& x);
XTensor operator!(const XTensor& x);

/// The larger one, or NaN if either is; of equals, `a` gets the gradient.
XTensor Maximum(const XTensor& a, const XTensor& b);
XTensor Maximum(const XTensor& a, Scalar b);

/// The smaller one, or NaN if either is; of equals, `a` gets the gradient.
XTensor Minimum(const XTensor& a, const XTensor& b);
XTensor Minimum(const XTensor& a, Scalar b);

/// `yes` where the Bool `condition` is true, and elsewhere `no`.
XTensor Where(const XTensor& condition, const XTensor& yes, const XTensor& no);
XTensor Where(const XTensor& condition, const XTensor& yes, Scalar no);
XTensor Where(const XTensor& condition, Scalar yes, const XTensor& no);
XTensor Where(const XTensor& condition, Scalar yes, Scalar no, DataType dtype);

/// The same for two numbers. It is Float32 if either is a float, and otherwise Int64, or Bool for
/// two of those.
template <class A, class B>
requires(std::is_arithmetic_v<A>&& std::is_arithmetic_v<B>) XTensor
    Where(const XTensor& condition, A yes, B no) {
  using Both = std::common_type_t<A, B>;
  return Where(condition, yes, no,
               std::floating_point<Both>  ? DataType::Float32
               : std::same_as<Both, bool> ? DataType::Bool
                                          : DataType::Int64);
}

}  // namespace sheaf
