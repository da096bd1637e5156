# Runs during an install. Copies the libraries that the programs in `built` load, but for the
# system's, and makes the installed programs look nowhere else. CMake's RUNTIME_DEPENDENCY_SET cannot
# do this: it stops at a library that names another by its path, as conda-forge's SQLiteCpp does.

if(NOT patchelf)
  message(FATAL_ERROR "Install patchelf and configure again, or set NIGHTBENCH_BUNDLE_LIBRARIES=OFF")
endif()

# Leaves the command's lines in `lines`.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" lines "${output}")
  set(lines "${lines}" PARENT_SCOPE)
endfunction()

set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
set(bundle "${root}/lib/nightbench")
# New files, since a daemon may be running on the old ones.
file(REMOVE_RECURSE "${bundle}")
file(MAKE_DIRECTORY "${bundle}")

foreach(program nightbench nightbench-worker)
  run(env -u LD_PRELOAD ldd "${built}/${program}")
  list(FILTER lines EXCLUDE REGEX "=> (/usr)?/lib(64)?/")
  foreach(line IN LISTS lines)
    if(line MATCHES "([^\t /]+) => (.+) \\(0x")
      file(COPY_FILE "${CMAKE_MATCH_2}" "${bundle}/${CMAKE_MATCH_1}")
    endif()
  endforeach()
  run("${patchelf}" --force-rpath --set-rpath "$ORIGIN/../lib/nightbench" "${root}/bin/${program}")
endforeach()

file(GLOB libraries "${bundle}/*")
foreach(library IN LISTS libraries)
  run("${patchelf}" --print-needed "${library}")
  list(FILTER lines INCLUDE REGEX "^/")
  foreach(path IN LISTS lines)
    run("${patchelf}" --print-soname "${path}")
    run("${patchelf}" --replace-needed "${path}" "${lines}" "${library}")
  endforeach()
endforeach()
