# Finds OpenBLAS as the target Sheaf::blas. Debian's pthread and OpenMP builds share a soname, and the
# pthread one wins the alternatives, so the OpenMP build's own folder is searched first.
find_library(SheafBlas_LIBRARY openblas PATH_SUFFIXES openblas-openmp)
find_path(SheafBlas_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-openmp openblas)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(SheafBlas
  REQUIRED_VARS SheafBlas_LIBRARY SheafBlas_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install OpenBLAS (on Debian and Ubuntu, libopenblas-openmp-dev).")

if(SheafBlas_FOUND AND NOT TARGET Sheaf::blas)
  add_library(Sheaf::blas UNKNOWN IMPORTED)
  set_target_properties(Sheaf::blas PROPERTIES
    IMPORTED_LOCATION "${SheafBlas_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${SheafBlas_INCLUDE_DIR}")
endif()
