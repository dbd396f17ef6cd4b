find_package(ZLIB REQUIRED)

add_custom_target(sheaf-fuzzers)
foreach(reader safetensors npy torch arff table splits json links)
  add_executable(sheaf-fuzz-${reader} EXCLUDE_FROM_ALL fuzz.cpp)
  target_compile_definitions(sheaf-fuzz-${reader} PRIVATE SHEAF_FUZZ_READER="${reader}")
  target_link_libraries(sheaf-fuzz-${reader} PRIVATE sheaf_mil_commands ZLIB::ZLIB -fsanitize=fuzzer)
  add_dependencies(sheaf-fuzzers sheaf-fuzz-${reader})
endforeach()
