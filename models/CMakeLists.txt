nightbench_sources(sources .)
add_library(nightbench_models STATIC ${sources})
nightbench_product(nightbench_models)
target_link_libraries(nightbench_models PUBLIC nightbench_engine
  PRIVATE nlohmann_json::nlohmann_json hwy::hwy)
