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

# Everything but main(), so that the tests can link it.
add_library(sheaf_mil_parts STATIC
  mil/dataset.cpp mil/metrics.cpp mil/model.cpp mil/read.cpp mil/table.cpp mil/training.cpp)
target_include_directories(sheaf_mil_parts PUBLIC .)
target_link_libraries(sheaf_mil_parts PUBLIC Sheaf::sheaf PRIVATE Csv::csv)

add_executable(sheaf-mil mil/main.cpp)
target_link_libraries(sheaf-mil PRIVATE sheaf_mil_parts CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(sheaf-mil PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}"
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sheaf-mil)
