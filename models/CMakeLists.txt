find_package(Protobuf CONFIG REQUIRED GLOBAL)
find_package(ONNX 1.22 REQUIRED GLOBAL)

nightbench_sources(sources .)
add_library(nightbench_models STATIC ${sources})
nightbench_product(nightbench_models)
target_link_libraries(nightbench_models PUBLIC nightbench_engine
  PRIVATE nlohmann_json::nlohmann_json hwy::hwy PkgConfig::xxhash ONNX::onnx ONNX::onnx_proto
  protobuf::libprotobuf)
# Importing is not timed, and these files are slow to optimise.
nightbench_sources(importer onnx)
set_source_files_properties(${importer} PROPERTIES COMPILE_OPTIONS -O1)
