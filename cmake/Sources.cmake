# Most files are short and their headers long, so those of one folder are compiled as one. That
# leaves out the kernels in the folders cpu and cuda, which are long themselves.
function(compile_by_folder target)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_property(TARGET ${target} PROPERTY UNITY_BUILD ON)
  endif()
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file ${files})
    if(NOT file MATCHES "/(cpu|cuda)/[^/]+$" AND file MATCHES "([^/]+)/[^/]+\\.cpp$")
      set_property(SOURCE ${file} PROPERTY UNITY_GROUP ${CMAKE_MATCH_1})
    endif()
  endforeach()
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
