find_package(ZLIB REQUIRED)

add_custom_target(sheaf-samples)
foreach(name regression fashion_mnist language_model bags_of_bags image_bags cora forces
    sentence_encoder boosting)
  string(REPLACE _ - program sheaf-${name})
  add_executable(${program} ${name}.cpp)
  target_link_libraries(${program} PRIVATE Sheaf::sheaf)
  add_dependencies(sheaf-samples ${program})
endforeach()
target_link_libraries(sheaf-fashion-mnist PRIVATE ZLIB::ZLIB)
target_link_libraries(sheaf-image-bags PRIVATE ZLIB::ZLIB)

# The name sheaf-mil is the application's.
add_executable(sheaf-mil-sample mil.cpp)
target_link_libraries(sheaf-mil-sample PRIVATE Sheaf::sheaf)
add_dependencies(sheaf-samples sheaf-mil-sample)

if(SHEAF_MPI)
  add_executable(sheaf-data-parallel data_parallel.cpp)
  target_link_libraries(sheaf-data-parallel PRIVATE Sheaf::distributed)
  add_dependencies(sheaf-samples sheaf-data-parallel)
endif()
