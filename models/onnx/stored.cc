#include "models/onnx/stored.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <charconv>
#include <cstring>
#include <fstream>

namespace nightbench::models {
namespace {

namespace fs = std::filesystem;
using engine::InvalidModel;
using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr uint64_t kMaxProtoBytes = uint64_t{1} << 31;
constexpr int64_t kMaxNodes = 1'000'000;
constexpr int kMaxCallDepth = 64;

// Takes a running hash on by some bytes.
void Absorb(uint64_t& hash, std::string_view bytes) {
  hash = XXH64(bytes.data(), bytes.size(), hash);
}

onnx::ModelProto Parse(const fs::path& path, const Reserve& reserve, uint64_t& hash) {
  if (fs::file_size(path) >= kMaxProtoBytes) {
    throw InvalidModel("the file is over protobuf's limit of 2 GB; export it with external data");
  }
  reserve(fs::file_size(path));
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw InvalidModel(std::strerror(errno));
  std::string block(std::min<uint64_t>(fs::file_size(path), 1 << 20), '\0');
  while (stream.read(block.data(), std::ssize(block)).gcount() > 0) {
    Absorb(hash, std::string_view(block).substr(0, stream.gcount()));
  }
  if (block.starts_with("version https://git-lfs")) {
    throw InvalidModel("this is a Git LFS pointer, not the model; run git lfs pull");
  }
  stream.clear();
  stream.seekg(0);
  onnx::ModelProto model;
  if (!model.ParseFromIstream(&stream) || !model.has_graph() || model.opset_import().empty()) {
    throw InvalidModel("the file is truncated, or is not an ONNX model");
  }
  return model;
}

// Calls `visit` on each node, and on those of the graphs that they hold.
void ForEachNode(NodeProtos& nodes, const std::function<void(onnx::NodeProto&)>& visit) {
  for (onnx::NodeProto& node : nodes) {
    visit(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ForEachNode(*attribute.mutable_g()->mutable_node(), visit);
    }
  }
}

struct ExternalData {
  onnx::TensorProto* tensor;
  fs::path path;
  uint64_t offset;
  uint64_t length;
};

ExternalData Locate(const fs::path& folder, onnx::TensorProto& tensor) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const auto fail = [&](std::string_view problem) {
    throw InvalidModel(fmt::format("the external data of {}, in {}, {}", tensor.name(),
                                   entries["location"], problem));
  };
  const auto number = [&](const char* key, uint64_t value) {
    if (!entries.contains(key)) return value;
    const std::string& text = entries[key];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0') fail(fmt::format("has the {} '{}'", key, text));
    return value;
  };
  // Links are followed first, so that none leads out of the folder.
  const fs::path path = fs::weakly_canonical(folder / entries["location"]);
  if (std::ranges::mismatch(folder, path).in1 != folder.end())
    fail("lies outside the model's folder");
  if (!fs::is_regular_file(path)) fail("is missing");
  const uint64_t size = fs::file_size(path);
  const uint64_t offset = number("offset", 0);
  const uint64_t length = number("length", size - offset);
  if (offset > size || length > size - offset) fail("is truncated");
  return {&tensor, path, offset, length};
}

void Load(const ExternalData& piece, uint64_t& hash) {
  std::string& bytes = *piece.tensor->mutable_raw_data();
  bytes.resize(piece.length);
  std::ifstream stream(piece.path, std::ios::binary);
  if (!stream.seekg(piece.offset).read(bytes.data(), piece.length)) {
    throw InvalidModel("the external data in " + piece.path.string() + " cannot be read");
  }
  Absorb(hash, bytes);
  piece.tensor->clear_data_location();
  piece.tensor->clear_external_data();
}

void ForEachTensor(onnx::ModelProto& model, const std::function<void(onnx::TensorProto&)>& visit) {
  const auto visit_graph = [&](onnx::GraphProto& graph) {
    if (!graph.sparse_initializer().empty()) throw InvalidModel("sparse weights are unsupported");
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) visit(tensor);
  };
  const auto visit_node = [&](onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      if (attribute.has_g()) visit_graph(*attribute.mutable_g());
    }
  };
  visit_graph(*model.mutable_graph());
  ForEachNode(*model.mutable_graph()->mutable_node(), visit_node);
  for (onnx::FunctionProto& function : *model.mutable_functions())
    ForEachNode(*function.mutable_node(), visit_node);
}

// Counts as inlining would go, but stops early: a few nested functions can stand for any number.
void RequireSmallWhenInlined(onnx::ModelProto& model) {
  std::map<std::tuple<std::string, std::string, std::string>, onnx::FunctionProto*> functions;
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    functions[{function.domain(), function.name(), function.overload()}] = &function;
  }
  int64_t count = 0;
  uint64_t copied_bytes = 0;
  int depth = 0;
  const std::function<void(onnx::NodeProto&)> visit = [&](onnx::NodeProto& node) {
    if (++count > kMaxNodes || depth > kMaxCallDepth) {
      throw InvalidModel(
          fmt::format("the model is over the limit of {} nodes, or of functions {} deep", kMaxNodes,
                      kMaxCallDepth));
    }
    const auto called = functions.find({node.domain(), node.op_type(), node.overload()});
    if (called == functions.end()) return;
    copied_bytes += called->second->ByteSizeLong();
    if (copied_bytes >= kMaxProtoBytes) {
      throw InvalidModel("with its functions inlined, the model is over the limit of 2 GB");
    }
    ++depth;
    ForEachNode(*called->second->mutable_node(), visit);
    --depth;
  };
  ForEachNode(*model.mutable_graph()->mutable_node(), visit);
}

}  // namespace

StoredModel ReadStoredModel(const fs::path& path, const Reserve& reserve) {
  uint64_t hash = 0;
  onnx::ModelProto model = Parse(path, reserve, hash);
  RequireSmallWhenInlined(model);
  const fs::path folder = fs::canonical(fs::absolute(path).parent_path());
  std::vector<ExternalData> pieces;
  double bytes = fs::file_size(path);
  ForEachTensor(model, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    bytes += pieces.emplace_back(Locate(folder, tensor)).length;
  });
  reserve(bytes);
  for (const ExternalData& piece : pieces) Load(piece, hash);
  return {std::move(model), fmt::format("{:016x}", hash)};
}

}  // namespace nightbench::models
