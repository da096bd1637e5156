# Runs at the end of an install, and takes what assumes a checkout out of the installed files.

function(rewrite pattern replacement)
  list(TRANSFORM ARGN PREPEND "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/")
  file(GLOB_RECURSE paths ${ARGN})
  foreach(path IN LISTS paths)
    file(READ "${path}" text)
    string(REGEX REPLACE "${pattern}" "${replacement}" text "${text}")
    file(WRITE "${path}" "${text}")
  endforeach()
endfunction()

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
cmake_path(APPEND prefix bin/nightbench OUTPUT_VARIABLE program)
rewrite("/usr/local/bin/nightbench" "${program}"
  share/nightbench/configs/cron/* share/nightbench/configs/systemd/*)
rewrite(" *\"results\": \"[./]*results\",\n" "" share/nightbench/configs/*.json)
rewrite("/run\" single-run" "/nightbench\" single-run" bin/inductor_single_run.sh)
