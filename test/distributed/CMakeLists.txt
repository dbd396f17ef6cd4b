set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_pages_test(${PROJECT_SOURCE_DIR}/docs/distributed.md)
set_property(SOURCE pages_test.cpp PROPERTY COMPILE_OPTIONS -include sheaf/distributed.h)
add_executable(sheaf-distributed-test ${sources} pages_test.cpp
  ../support/main.cpp ../support/testing.cpp)
target_include_directories(sheaf-distributed-test PRIVATE ..)
target_compile_definitions(sheaf-distributed-test PRIVATE ${SHEAF_HWY_TARGETS})
target_compile_options(sheaf-distributed-test PRIVATE -O0)
target_link_libraries(sheaf-distributed-test PRIVATE
  Sheaf::distributed MPI::MPI_CXX GTest::gmock hwy::hwy)
add_executable(sheaf-ending ending.cpp)
target_link_libraries(sheaf-ending PRIVATE Sheaf::distributed MPI::MPI_CXX)
add_dependencies(sheaf-tested sheaf-distributed-test sheaf-ending)

add_test(NAME ranks1 COMMAND sheaf-distributed-test --gtest_brief=1)
# Ranks wait for each other many thousand times, which takes long beside other work.
foreach(count 2 3)
  add_test(NAME ranks${count} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh ${count}
    $<TARGET_FILE:sheaf-distributed-test> --gtest_brief=1)
  set_tests_properties(ranks${count} PROPERTIES RUN_SERIAL ON ENVIRONMENT OMP_NUM_THREADS=2)
endforeach()
if(SHEAF_SAMPLES)
  add_program_test(command_line_on_ranks test_on_ranks.py)
  set_tests_properties(command_line_on_ranks PROPERTIES RUN_SERIAL ON)
endif()
