find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Csv REQUIRED)
find_package(ZLIB REQUIRED)
enable_language(C)  # FindHDF5 compiles C.
find_package(HDF5 COMPONENTS C)
find_package(Zip)
find_package(PNG)

# The files are compiled in three groups, each as one, so that time goes into optimising only where
# it pays and the long headers are read once. A new file falls into the last group.
#   loops  What is done for each value or row of the data.
#   shell  What includes CLI11 or nlohmann/json.
#   rest   What is done for each file, column, bag or batch.
set(loops text data/arff_tokens data/collector data/dataset data/facts data/features
  data/names data/numbers data/outcome data/pickle_numpy data/stretch data/summary data/table
  data/text_file model/batches score/metrics cli/heat_map cli/spacing)
set(shell cli/checkpoint cli/commands cli/flags cli/input cli/input_flags cli/inspect
  cli/results cli/values model/model)
list(TRANSFORM loops REPLACE "(.+)" "mil/\\1.cpp")
list(TRANSFORM shell REPLACE "(.+)" "mil/\\1.cpp")
file(GLOB_RECURSE rest CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} mil/*.cpp)
list(REMOVE_ITEM rest ${loops} ${shell})
list(FILTER rest EXCLUDE REGEX "^mil/(main|launch/)")

set(libraries Sheaf::sheaf nlohmann_json::nlohmann_json CLI11::CLI11 Csv::csv ZLIB::ZLIB)
# An optional library has files that use it, and one named no_... that stands in for them.
macro(use_if_found package target files)
  if(${package}_FOUND)
    list(FILTER rest EXCLUDE REGEX "/no_(${files})")
    list(APPEND libraries ${target})
  else()
    list(FILTER rest EXCLUDE REGEX "/(${files})")
  endif()
endmacro()
use_if_found(HDF5 HDF5::HDF5 hdf5)
use_if_found(Zip Zip::zip torch_file)
use_if_found(PNG PNG::PNG png)

foreach(group loops rest shell)
  add_library(sheaf_mil_${group} OBJECT ${${group}})
  set_target_properties(sheaf_mil_${group} PROPERTIES
    UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(sheaf_mil_${group} PRIVATE .)
  target_link_libraries(sheaf_mil_${group} PRIVATE ${libraries})
  list(APPEND objects $<TARGET_OBJECTS:sheaf_mil_${group}>)
endforeach()
# These let the loops that summarise rows be vectorised.
target_compile_options(sheaf_mil_loops PRIVATE -fno-trapping-math -fno-math-errno)
target_compile_options(sheaf_mil_rest PRIVATE -Og)
target_compile_options(sheaf_mil_shell PRIVATE -Og)

# For the tests, the fuzzers and Python.
add_library(sheaf_mil_parts STATIC EXCLUDE_FROM_ALL ${objects})
target_include_directories(sheaf_mil_parts INTERFACE .)
target_link_libraries(sheaf_mil_parts PUBLIC ${libraries})

# Of an inline function the linker keeps the first copy, so the optimised group comes first.
add_executable(sheaf-mil ${objects} mil/main.cpp)
target_include_directories(sheaf-mil PRIVATE .)
target_link_libraries(sheaf-mil PRIVATE ${libraries})
if(SHEAF_MPI)
  target_sources(sheaf-mil PRIVATE mil/launch/mpi.cpp)
  target_link_libraries(sheaf-mil PRIVATE Sheaf::distributed)
else()
  target_sources(sheaf-mil PRIVATE mil/launch/no_mpi.cpp)
endif()
set_target_properties(sheaf-mil PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}"
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sheaf-mil)
