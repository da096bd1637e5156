#include "models/onnx/file.h"

#include <fmt/ranges.h>
#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>
#include <xxhash.h>

#include <charconv>
#include <cstring>
#include <fstream>

namespace nightbench::models {
namespace {

namespace fs = std::filesystem;
using engine::DType;
using engine::InvalidModel;
using engine::Tensor;
using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr int kOldestOpset = 11;
constexpr int64_t kMaxNodes = 1'000'000;
constexpr int kMaxCallDepth = 64;

// Takes a running hash on by some bytes.
void Absorb(uint64_t& hash, std::string_view bytes) {
  hash = XXH64(bytes.data(), bytes.size(), hash);
}

onnx::ModelProto Parse(const fs::path& path, uint64_t& hash) {
  if (fs::file_size(path) >= uint64_t{1} << 31) {
    throw InvalidModel("the file is over protobuf's limit of 2 GB; export it with external data");
  }
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw InvalidModel(std::strerror(errno));
  std::string block(1 << 20, '\0');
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

void LoadExternalData(const fs::path& folder, onnx::TensorProto& tensor, uint64_t& hash) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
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
  std::string& bytes = *tensor.mutable_raw_data();
  bytes.resize(length);
  std::ifstream stream(path, std::ios::binary);
  if (!stream.seekg(offset).read(bytes.data(), length)) fail("cannot be read");
  Absorb(hash, bytes);
  tensor.clear_data_location();
  tensor.clear_external_data();
}

void LoadExternalData(const fs::path& folder, onnx::ModelProto& model, uint64_t& hash) {
  const auto load_graph = [&](onnx::GraphProto& graph) {
    if (!graph.sparse_initializer().empty()) throw InvalidModel("sparse weights are unsupported");
    for (onnx::TensorProto& tensor : *graph.mutable_initializer())
      LoadExternalData(folder, tensor, hash);
  };
  const auto load_node = [&](onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) LoadExternalData(folder, *attribute.mutable_t(), hash);
      if (attribute.has_g()) load_graph(*attribute.mutable_g());
    }
  };
  load_graph(*model.mutable_graph());
  ForEachNode(*model.mutable_graph()->mutable_node(), load_node);
  for (onnx::FunctionProto& function : *model.mutable_functions())
    ForEachNode(*function.mutable_node(), load_node);
}

// Counts as inlining would go, but stops early: a few nested functions can stand for any number.
void CountInlined(onnx::ModelProto& model) {
  std::map<std::tuple<std::string, std::string, std::string>, onnx::FunctionProto*> functions;
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    functions[{function.domain(), function.name(), function.overload()}] = &function;
  }
  int64_t count = 0;
  int depth = 0;
  const std::function<void(onnx::NodeProto&)> visit = [&](onnx::NodeProto& node) {
    if (++count > kMaxNodes || depth > kMaxCallDepth) {
      throw InvalidModel(
          fmt::format("the model is over the limit of {} nodes, or of functions {} deep", kMaxNodes,
                      kMaxCallDepth));
    }
    const auto called = functions.find({node.domain(), node.op_type(), node.overload()});
    if (called == functions.end()) return;
    ++depth;
    ForEachNode(*called->second->mutable_node(), visit);
    --depth;
  };
  ForEachNode(*model.mutable_graph()->mutable_node(), visit);
}

bool IsOnnxDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int OpsetOf(const onnx::ModelProto& model) {
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  for (const auto& opset : model.opset_import()) {
    if (!IsOnnxDomain(opset.domain())) continue;
    if (opset.version() <= newest) return static_cast<int>(opset.version());
    throw InvalidModel(fmt::format("opset {} is newer than {}, the last that is supported",
                                   opset.version(), newest));
  }
  return newest;
}

// Only element types are taken from ONNX's inference. The shapes that files record are often stale.
void InferTypes(onnx::ModelProto& model) {
  model.mutable_graph()->clear_value_info();
  for (onnx::ValueInfoProto& output : *model.mutable_graph()->mutable_output()) {
    if (output.type().has_tensor_type())
      output.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(),
                                     onnx::ShapeInferenceOptions(/*check_type=*/true));
}

void Expand(onnx::ModelProto& model, const std::vector<std::string>& operators) {
  const auto is_expanded = [&](const onnx::NodeProto& node) {
    return IsOnnxDomain(node.domain()) && std::ranges::count(operators, node.op_type()) > 0;
  };
  if (std::ranges::none_of(model.graph().node(), is_expanded)) return;
  // The inliner looks up the type of every input, even of one that is left out.
  model.mutable_graph()->add_value_info()->set_name("");
  onnx::inliner::FunctionIdVector ids;
  for (const std::string& name : operators) ids.emplace_back("", name);
  onnx::inliner::InlineSelectedFunctions(
      model, *onnx::inliner::FunctionIdSet::Create(std::move(ids)), nullptr);
  InferTypes(model);
}

// `Raw` is an element in raw_data, and `listed` the field that holds the elements otherwise.
template <class Raw, class Used, class Listed>
Tensor Convert(const onnx::TensorProto& proto, const Listed& listed) {
  const engine::Shape shape(proto.dims().begin(), proto.dims().end());
  const std::string& raw = proto.raw_data();
  const size_t count = proto.has_raw_data() ? raw.size() / sizeof(Raw) : listed.size();
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      raw.size() % sizeof(Raw) != 0 ||
      engine::Product({shape.begin(), shape.end()}) != static_cast<int64_t>(count)) {
    throw InvalidModel(
        fmt::format("tensor {} has the shape {}, but holds {} values", proto.name(), shape, count));
  }
  Tensor tensor =
      Tensor::Allocate(std::is_same_v<Used, float> ? DType::kFloat32 : DType::kInt64, shape);
  if (proto.has_raw_data()) {
    std::copy_n(reinterpret_cast<const Raw*>(raw.data()), count, tensor.data<Used>());
  } else {
    std::ranges::copy(listed, tensor.data<Used>());
  }
  return tensor;
}

// Empties the proto, so that the weights are not in memory twice.
void Take(onnx::TensorProto& proto, const std::string& name, engine::NamedTensors& tensors) {
  const auto type = static_cast<OnnxType>(proto.data_type());
  if (type == OnnxType::kFloat) tensors[name] = Convert<float, float>(proto, proto.float_data());
  if (type == OnnxType::kInt64)
    tensors[name] = Convert<int64_t, int64_t>(proto, proto.int64_data());
  if (type == OnnxType::kInt32)
    tensors[name] = Convert<int32_t, int64_t>(proto, proto.int32_data());
  if (type == OnnxType::kBool) {
    const Tensor& flags = tensors[name] = Convert<uint8_t, int64_t>(proto, proto.int32_data());
    for (int64_t& flag : std::span(flags.data<int64_t>(), flags.elements())) flag = flag != 0;
  }
  std::string().swap(*proto.mutable_raw_data());
}

class Converter {
 public:
  Converter(OnnxFile& file, int opset) : file_(file), opset_(opset) {}

  OnnxGraph GraphOf(onnx::GraphProto& proto) {
    OnnxGraph graph;
    for (const auto* values : {&proto.input(), &proto.value_info(), &proto.output()}) {
      for (const onnx::ValueInfoProto& value : *values) {
        file_.types[value.name()] = static_cast<OnnxType>(value.type().tensor_type().elem_type());
      }
    }
    for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
      file_.types[tensor.name()] = static_cast<OnnxType>(tensor.data_type());
      Take(tensor, tensor.name(), graph.constants);
    }
    for (onnx::NodeProto& node : *proto.mutable_node()) graph.nodes.push_back(NodeOf(node));
    for (const onnx::ValueInfoProto& output : proto.output())
      graph.outputs.push_back(output.name());
    return graph;
  }

 private:
  OnnxNode NodeOf(onnx::NodeProto& proto) {
    OnnxNode node;
    node.inputs.assign(proto.input().begin(), proto.input().end());
    node.outputs.assign(proto.output().begin(), proto.output().end());
    node.name = proto.name().empty() && !node.outputs.empty() ? node.outputs[0] : proto.name();
    node.op =
        IsOnnxDomain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type();
    if (const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op, opset_)) {
      node.version = schema->SinceVersion();
      node.is_obsolete =
          opset_ < kOldestOpset && schema != onnx::OpSchemaRegistry::Schema(node.op, kOldestOpset);
    }
    for (onnx::AttributeProto& attribute : *proto.mutable_attribute())
      AddAttribute(attribute, node);
    return node;
  }

  void AddAttribute(onnx::AttributeProto& proto, OnnxNode& node) {
    using Kind = onnx::AttributeProto;
    const std::string& name = node.attribute_names.emplace_back(proto.name());
    if (proto.type() == Kind::INT) node.attributes[name] = proto.i();
    if (proto.type() == Kind::FLOAT) node.attributes[name] = proto.f();
    if (proto.type() == Kind::STRING) node.attributes[name] = proto.s();
    if (proto.type() == Kind::INTS)
      node.attributes[name] = engine::Ints(proto.ints().begin(), proto.ints().end());
    if (proto.type() == Kind::FLOATS) {
      node.tensors[name] =
          Tensor::Of<float>({proto.floats_size()}, {proto.floats().begin(), proto.floats().end()});
    }
    if (proto.type() == Kind::TENSOR) Take(*proto.mutable_t(), name, node.tensors);
    if (proto.type() == Kind::GRAPH) node.subgraphs.push_back({name, GraphOf(*proto.mutable_g())});
  }

  OnnxFile& file_;
  int opset_;
};

std::vector<OnnxInput> InputsOf(const onnx::GraphProto& graph) {
  std::set<std::string> weights;
  for (const onnx::TensorProto& tensor : graph.initializer()) weights.insert(tensor.name());
  std::vector<OnnxInput> inputs;
  for (const onnx::ValueInfoProto& value : graph.input()) {
    if (weights.contains(value.name())) continue;
    if (!value.type().has_tensor_type())
      throw InvalidModel("input " + value.name() + " is not a tensor");
    engine::Dims shape;
    for (const auto& dim : value.type().tensor_type().shape().dim()) {
      const std::string symbol = dim.dim_param().empty()
                                     ? fmt::format("{}_{}", value.name(), shape.size())
                                     : dim.dim_param();
      shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value()
                                                                  : engine::Dim::Symbol(symbol));
    }
    inputs.push_back({value.name(), std::move(shape)});
  }
  return inputs;
}

OnnxFile Read(const fs::path& path, const std::vector<std::string>& expanded) {
  uint64_t hash = 0;
  onnx::ModelProto model = Parse(path, hash);
  const int opset = OpsetOf(model);
  LoadExternalData(fs::canonical(fs::absolute(path).parent_path()), model, hash);
  CountInlined(model);
  onnx::checker::check_model(model);
  if (!model.functions().empty())
    onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
  InferTypes(model);
  Expand(model, expanded);
  OnnxFile file;
  file.hash = fmt::format("{:016x}", hash);
  file.inputs = InputsOf(model.graph());
  file.graph = Converter(file, opset).GraphOf(*model.mutable_graph());
  return file;
}

}  // namespace

bool IsSupported(OnnxType type) {
  return type == OnnxType::kFloat || type == OnnxType::kInt32 || type == OnnxType::kInt64 ||
         type == OnnxType::kBool;
}

std::string NameOf(OnnxType type) {
  std::string name = onnx::TensorProto::DataType_Name(static_cast<int>(type));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return type == OnnxType::kFloat ? "float32" : name;
}

OnnxType OnnxFile::TypeOf(const std::string& value) const {
  const auto found = types.find(value);
  return found == types.end() ? OnnxType::kUnknown : found->second;
}

OnnxFile ReadOnnxFile(const fs::path& path, const std::vector<std::string>& expanded) {
  try {
    return Read(path, expanded);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const InvalidModel& error) {
    throw InvalidModel(path.string() + ": " + error.what());
  } catch (const fs::filesystem_error& error) {
    throw InvalidModel(path.string() + ": " + error.code().message());
  } catch (const std::exception& error) {
    throw InvalidModel(path.string() + ": the model is inconsistent: " + error.what());
  }
}

}  // namespace nightbench::models
