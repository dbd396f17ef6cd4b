# The package is the install component `python`, which pip makes a wheel of.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS
  binding/bags.cpp binding/core.cpp binding/library.cpp binding/operators.cpp binding/options.cpp
  binding/table.cpp)
# JAX's transforms need its headers now, and nothing of it later.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import jax.ffi; print(jax.ffi.include_dir())"
  OUTPUT_VARIABLE xla_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(xla_headers)
  target_sources(_core PRIVATE binding/xla.cpp)
  target_include_directories(_core SYSTEM PRIVATE ${xla_headers})
else()
  message(NOTICE "JAX is not installed, so the package will refuse to work under its transforms.")
  target_sources(_core PRIVATE binding/no_xla.cpp)
endif()
target_link_libraries(_core PRIVATE Sheaf::sheaf)
target_compile_definitions(_core PRIVATE SHEAF_VERSION="${PROJECT_VERSION}")
target_compile_options(nanobind-static PRIVATE -w)
# Apart, so that `import sheaf` does not load Sheaf::mil.
nanobind_add_module(_mil NB_SUPPRESS_WARNINGS binding/mil.cpp binding/mil_documents.cpp)
target_link_libraries(_mil PRIVATE Sheaf::mil)
set(parts _core _mil)
set(libraries sheaf sheaf_mil)
if(builds_program)
  list(APPEND parts sheaf-mil)
  list(APPEND libraries sheaf_mil_read)
endif()
if(SHEAF_MPI)
  list(APPEND libraries sheaf_distributed)
endif()
add_custom_target(sheaf-python DEPENDS ${parts} ${libraries})

set_target_properties(_core _mil PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set(in_package DESTINATION sheaf COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ${parts} ${in_package})
install(DIRECTORY sheaf/ ${in_package} PATTERN __pycache__ EXCLUDE)
if(BUILD_SHARED_LIBS)
  # Without a version, a library is one file and no links, which a wheel cannot hold.
  set_property(TARGET ${libraries} PROPERTY VERSION)
  set_property(TARGET ${libraries} ${parts} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  if(SHEAF_CUDA)
    # Where pip puts cuBLAS 13 and 12, which are too large to bring along.
    set_property(TARGET sheaf APPEND PROPERTY INSTALL_RPATH
      "$ORIGIN/../nvidia/cu13/lib" "$ORIGIN/../nvidia/cublas/lib")
  endif()
  install(TARGETS ${libraries} ${in_package})
  # Under its own name, so that PyTorch and Sheaf share whichever copy is loaded first. Two runtimes
  # would each keep threads spinning while the other works.
  file(REAL_PATH ${OpenMP_gomp_LIBRARY} gomp)
  install(FILES ${gomp} RENAME libgomp.so.1 ${in_package})
endif()
