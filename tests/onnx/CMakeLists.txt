# These need the runtimes of scripts/environments/torch.yml.
foreach(suite node_tests model_tests peer_tests)
  add_test(NAME OnnxWithPython.${suite} COMMAND sh -c [[
      [ -n "$NIGHTBENCH_PYTHON" ] || { echo "NIGHTBENCH_PYTHON is not set"; exit 77; }
      exec "$NIGHTBENCH_PYTHON" -B "$@"]]
    sh "${CMAKE_CURRENT_SOURCE_DIR}/${suite}.py" $<TARGET_FILE:nightbench-worker>
    "${CMAKE_CURRENT_BINARY_DIR}/exports")
  set_tests_properties(OnnxWithPython.${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
