#include <cstdlib>

#include "support/testing.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  // Sanitizers see an overrun only if each tensor is an allocation of its own.
  if (sheaf::test::IsSet("SHEAF_TEST_UNCACHED")) {
    sheaf::SetCacheLimit(sheaf::Device::Cpu(), 0);
    if (sheaf::CudaDeviceCount() > 0) sheaf::SetCacheLimit(sheaf::Device::Cuda(), 0);
  }
  return RUN_ALL_TESTS();
}
