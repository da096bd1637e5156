# An installation needs nothing of the checkout, and may be moved as a whole:
#
#   bin/                   nightbench, nightbench-worker, inductor_single_run.sh
#   lib/nightbench/        their libraries, unless a package manager provides them
#   share/nightbench/      configs/, examples/, environments/, python_worker/
#   share/doc/nightbench/  the manual
#
# The program finds its companions by these paths, so GNUInstallDirs has no say.

option(NIGHTBENCH_BUNDLE_LIBRARIES "Install a copy of each library that is not the system's" ON)

# Linked once, with the final search path. CMake would otherwise pad the build's with empty entries,
# and to the loader an empty entry is the current folder.
set_target_properties(nightbench nightbench-worker PROPERTIES BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/../lib/nightbench" INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS nightbench nightbench-worker DESTINATION bin)
if(NIGHTBENCH_BUNDLE_LIBRARIES)
  find_program(PATCHELF patchelf)
  install(CODE "set(patchelf [[${PATCHELF}]])\nset(built [[${CMAKE_RUNTIME_OUTPUT_DIRECTORY}]])")
  install(SCRIPT cmake/bundle_libraries.cmake)
endif()

install(DIRECTORY configs examples scripts/python_worker DESTINATION share/nightbench
  USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE PATTERN results EXCLUDE)
install(FILES scripts/environments/torch.yml DESTINATION share/nightbench/environments)
install(PROGRAMS scripts/inductor_single_run.sh DESTINATION bin)
install(DIRECTORY docs DESTINATION share/doc/nightbench)
install(FILES README.md LICENSE DESTINATION share/doc/nightbench)
install(SCRIPT cmake/adapt_installed_files.cmake)

# The build tree has the same layout.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/nightbench")
foreach(folder configs scripts/python_worker)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}"
    "${PROJECT_BINARY_DIR}/share/nightbench/${name}" SYMBOLIC)
endforeach()
