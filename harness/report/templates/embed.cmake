# The templates are compiled in, so that a program always has the ones that it was written for.
file(GLOB templates CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*")
list(REMOVE_ITEM templates "${CMAKE_CURRENT_LIST_FILE}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(entries "")
foreach(template IN LISTS templates)
  cmake_path(GET template FILENAME name)
  file(READ "${template}" text)
  string(APPEND entries "{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
set(embedded_templates "${CMAKE_CURRENT_BINARY_DIR}/templates.cc")
file(CONFIGURE OUTPUT "${embedded_templates}" @ONLY CONTENT [[
#include "harness/report/pages/render.h"
const std::map<std::string_view, std::string_view> nightbench::kTemplates = {@entries@};
]])
