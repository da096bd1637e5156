// An ONNX file: imported, and if it is small, compiled for every backend and run.
#include "models/onnx/onnx.h"

#include "engine/program/program.h"
#include "engine/reference/reference.h"
#include "models/inputs.h"
#include "tests/fuzz/onnx_text.h"
#include "tests/fuzz/target.h"

namespace nightbench::fuzz {
namespace {

using namespace engine;

// A file of a hundred bytes may rightly ask for an hour's work.
bool IsSmall(const Graph& graph, const Sizes& sizes) {
  constexpr int64_t kMostElements = 1 << 12;
  constexpr int64_t kLongestWindow = 64;
  constexpr double kMostFlops = 1e5;
  for (const Type& type : graph.TypesAt(sizes)) {
    int64_t elements = 1;
    for (const int64_t size : ValuesOf(type.shape)) elements *= std::max<int64_t>(size, 1);
    if (elements > kMostElements) return false;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const char* name : {"kernel_shape", "dilations", "pads"}) {
      for (const int64_t size : graph[id].Get<Ints>(name)) {
        if (size > kLongestWindow) return false;
      }
    }
  }
  return graph.FlopsAt(sizes) < kMostFlops;
}

void Read(const std::filesystem::path& path) {
  models::OnnxModel model(path, {.batch = std::nullopt, .seq = 5});
  const Sizes& sizes = model.nominal();
  const Graph graph = model.Import(sizes, /*dynamic=*/false).graph;
  if (!IsSmall(graph, sizes)) return;
  models::CountGflop(graph, sizes);
  const NamedTensors inputs = models::SeededInputs(model.model(), sizes);
  for (const Backend backend : {Backend::kCompiled, Backend::kOneDnn, Backend::kEager}) {
    Program(graph, sizes, {.backend = backend}).Run(inputs);
  }
  Interpret(graph, inputs);
  ++accepted;
}

}  // namespace
}  // namespace nightbench::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nightbench::fuzz;
  Accepts<nightbench::engine::InvalidModel>(
      [&] { Read(AsFile(AsBinary(AsBytes(data, size)), "model.onnx")); });
  return 0;
}
