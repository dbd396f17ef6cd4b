find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(sheaf-bench ${sources})
target_compile_definitions(sheaf-bench PRIVATE SHEAF_CUDA_BUILT=$<BOOL:${SHEAF_CUDA}>)
target_link_libraries(sheaf-bench PRIVATE
  Sheaf::sheaf benchmark::benchmark CLI11::CLI11 nlohmann_json::nlohmann_json)
if(SHEAF_CUDA)
  target_sources(sheaf-bench PRIVATE cub.cu)
endif()
find_package(hwy REQUIRED)
target_link_libraries(sheaf-bench PRIVATE hwy::hwy)

if(SHEAF_MPI)
  add_executable(sheaf-bench-ranks ranks/exchange.cpp)
  target_link_libraries(sheaf-bench-ranks PRIVATE Sheaf::distributed)
endif()

if(TARGET sheaf_mil_read)
  add_executable(sheaf-bench-aggregates aggregates/main.cpp)
  target_link_libraries(sheaf-bench-aggregates PRIVATE Sheaf::mil_read nlohmann_json::nlohmann_json)
endif()
