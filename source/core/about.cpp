#include "sheaf/core/about.h"

#include <cblas.h>
#include <hwy/highway.h>

#include <array>
#include <sstream>

#include "sheaf/core/matrix/cpu/gemm.h"
#include "sheaf/tensor/backend.h"

namespace sheaf {

std::string About() {
  constexpr std::array kThreading = {"sequential", "pthread", "OpenMP"};
  std::ostringstream text;
  text << "Sheaf " SHEAF_VERSION "\nvectors: "
       << hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()) << ", " << ThreadCount()
       << " threads\nproducts: " << (detail::PackedVectors() ? detail::PackedVectors() : "BLAS")
       << "\nBLAS: OpenBLAS, " << openblas_get_corename() << " kernels, "
       << kThreading.at(openblas_get_parallel()) << " build\n";
  const detail::CudaCensus& census = detail::CountCudaDevices();
  if (census.names.empty()) text << "GPU: none (" << census.problem << ")\n";
  for (size_t i = 0; i < census.names.size(); ++i)
    text << "GPU " << i << ": " << census.names[i] << '\n';
  return text.str();
}

}  // namespace sheaf
