# Most files are short and their headers long, so the presets ask for a unity build. A library's
# units are its folders, without the kernels in cpu and cuda, which are long themselves.
function(compile_by_folder target)
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file ${files})
    if(NOT file MATCHES "/(cpu|cuda)/[^/]+$" AND file MATCHES "([^/]+)/[^/]+\\.cpp$")
      set_property(SOURCE ${file} PROPERTY UNITY_GROUP ${CMAKE_MATCH_1})
    endif()
  endforeach()
endfunction()

# Where a build would use -O3, only the target's kernels do. Its other code gains little by that,
# and gets the options that follow.
function(optimise_outside_kernels target)
  if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -O3)
    return()
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${ARGN}>")
  get_target_property(kernels ${target} SOURCES)
  list(FILTER kernels INCLUDE REGEX "/cpu/[^/]+$")
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -O3)
  set_property(SOURCE ${kernels} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# An optional library has files that use it, and one named no_... that stands in for them. This keeps
# the right ones in `list`.
macro(choose_sources list is_found stem)
  if(${is_found})
    list(FILTER ${list} EXCLUDE REGEX "/no_${stem}[.]cpp$")
  else()
    list(FILTER ${list} EXCLUDE REGEX "/${stem}[a-z_]*[.]cpp$")
  endif()
endmacro()
