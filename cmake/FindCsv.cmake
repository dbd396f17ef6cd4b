# Finds libcsv as the target Csv::csv.
find_library(Csv_LIBRARY csv)
find_path(Csv_INCLUDE_DIR csv.h)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Csv
  REQUIRED_VARS Csv_LIBRARY Csv_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install libcsv-dev, or leave the readers and sheaf-mil out with -DSHEAF_SAMPLES=OFF.")

if(Csv_FOUND AND NOT TARGET Csv::csv)
  add_library(Csv::csv UNKNOWN IMPORTED)
  set_target_properties(Csv::csv PROPERTIES
    IMPORTED_LOCATION "${Csv_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${Csv_INCLUDE_DIR}")
endif()
