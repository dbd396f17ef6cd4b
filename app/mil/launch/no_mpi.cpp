#include <cstdlib>
#include <iostream>

#include "mil/launch/launch.h"

namespace mil {

const Ranks& Launched() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    const char* const rank = std::getenv(name);
    if (rank == nullptr || rank != std::string_view("1")) continue;
    std::cerr
        << "warning: this sheaf-mil was built without SHEAF_MPI, so each rank does the whole job\n";
    break;
  }
  return Alone();
}

}  // namespace mil
