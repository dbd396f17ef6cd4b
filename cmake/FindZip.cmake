# Finds libzip as the target Zip::zip.
find_library(Zip_LIBRARY zip)
find_path(Zip_INCLUDE_DIR zip.h)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Zip
  REQUIRED_VARS Zip_LIBRARY Zip_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Without libzip-dev, sheaf-mil reads no .pt files.")

if(Zip_FOUND AND NOT TARGET Zip::zip)
  add_library(Zip::zip UNKNOWN IMPORTED)
  set_target_properties(Zip::zip PROPERTIES
    IMPORTED_LOCATION "${Zip_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${Zip_INCLUDE_DIR}")
endif()
