// What the tests of several ranks share. Each rank runs every test, alone or under launch.sh.
#pragma once

#include <sheaf/distributed.h>

#include "support/testing.h"

namespace sheaf::test {

class OnRanks : public OnBothDevices {
 protected:
  void SetUp() override {
    OnBothDevices::SetUp();
    if (device().is_cuda()) set_device(group.gpu());
  }

  /// Throws unless every rank has the same bits.
  void RequireSameBits(const XTensor& x) const {
    const std::vector<double> values = ValuesOf(x);
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                 values.size() * sizeof(double));
    RequireSame("the bits", std::to_string(std::hash<std::string_view>()(bytes)), group);
  }

  const Group group = Group::World();
  const int rank = group.rank(), size = group.size();
  const bool is_last = rank == size - 1;
};

/// Expects the same shape, type and values, to within `tolerance` of the largest finite one.
inline void ExpectClose(const XTensor& found, const XTensor& wanted, double tolerance) {
  ASSERT_EQ(found.shape(), wanted.shape());
  ASSERT_EQ(found.dtype(), wanted.dtype());
  const std::vector<double> a = ValuesOf(found), b = ValuesOf(wanted);
  double largest = 0;
  for (const double value : b)
    largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  for (size_t i = 0; i < a.size(); ++i)
    ASSERT_THAT(a[i], testing::NanSensitiveDoubleNear(b[i], tolerance * largest)) << "at " << i;
}

}  // namespace sheaf::test
