find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Csv REQUIRED)
find_package(ZLIB REQUIRED)

add_custom_target(sheaf-samples)
foreach(name regression fashion_mnist language_model bags_of_bags)
  string(REPLACE _ - program sheaf-${name})
  add_executable(${program} ${name}.cpp)
  target_link_libraries(${program} PRIVATE Sheaf::sheaf)
  add_dependencies(sheaf-samples ${program})
endforeach()
target_link_libraries(sheaf-fashion-mnist PRIVATE ZLIB::ZLIB)

# All but the command line, so that the tests and the fuzzers can link it.
file(GLOB_RECURSE parts CONFIGURE_DEPENDS mil/*.cpp)
list(FILTER parts EXCLUDE REGEX "/(main|flags|hdf5|hdf5_stored|no_hdf5)\\.cpp$")
add_library(sheaf_mil_parts STATIC ${parts})
target_include_directories(sheaf_mil_parts PUBLIC .)

target_compile_options(sheaf_mil_parts PRIVATE -O1)
# Lets the loops that scale and summarise rows be vectorised.
target_compile_options(sheaf_mil_parts PRIVATE -fno-trapping-math -fno-math-errno)
target_link_libraries(sheaf_mil_parts
  PUBLIC Sheaf::sheaf nlohmann_json::nlohmann_json PRIVATE Csv::csv ZLIB::ZLIB)
enable_language(C)  # FindHDF5 compiles C.
find_package(HDF5 COMPONENTS C)
if(HDF5_FOUND)
  target_sources(sheaf_mil_parts PRIVATE mil/data/hdf5.cpp mil/data/hdf5_stored.cpp)
  target_link_libraries(sheaf_mil_parts PUBLIC HDF5::HDF5)
else()
  target_sources(sheaf_mil_parts PRIVATE mil/data/no_hdf5.cpp)
endif()

add_executable(sheaf-mil mil/main.cpp mil/cli/flags.cpp)
# These only read the command line, and CLI11 is slow to optimise.
target_compile_options(sheaf-mil PRIVATE -O1)
target_link_libraries(sheaf-mil PRIVATE sheaf_mil_parts CLI11::CLI11)
set_target_properties(sheaf-mil PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}"
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sheaf-mil)
