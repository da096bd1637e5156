#include "models/onnx/file.h"

#include <fmt/ranges.h>
#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>
#include <ranges>
#include <set>
#include "models/onnx/stored.h"

namespace nightbench::models {
namespace {

namespace fs = std::filesystem;
using engine::DType;
using engine::InvalidModel;
using engine::Tensor;

constexpr int kOldestOpset = 11;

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

// ONNX's inference allocates, multiplies and divides by these attributes, unchecked.
void CheckFactors(const onnx::GraphProto& graph) {
  static const std::set<std::string> factors{"blocksize",    "dilations",    "group",
                                             "kernel_shape", "kv_num_heads", "num_heads",
                                             "num_outputs",  "q_num_heads",  "strides"};
  constexpr int64_t kLargest = 1 << 20;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) CheckFactors(attribute.g());
      if (!factors.contains(attribute.name())) continue;
      engine::Ints values(attribute.ints().begin(), attribute.ints().end());
      if (attribute.has_i()) values.push_back(attribute.i());
      // Heads that are left at 0 follow from the shapes.
      const int64_t least = attribute.name().ends_with("heads") ? 0 : 1;
      const int64_t most = attribute.name() == "num_outputs" ? node.output_size() : kLargest;
      for (const int64_t value : values) {
        if (value >= least && value <= most) continue;
        throw InvalidModel(
            fmt::format("{} {}: {} is out of range: it must be from {} to {}, not {}",
                        node.op_type(), node.name(), attribute.name(), least, most, value));
      }
    }
  }
}

// Only element types are taken from ONNX's inference. The shapes that files record are often stale.
void InferTypes(onnx::ModelProto& model) {
  CheckFactors(model.graph());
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
  if (!engine::IsWithinLimits(shape) || raw.size() % sizeof(Raw) != 0 ||
      engine::Elements(shape) != static_cast<int64_t>(count)) {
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

OnnxType TypeOf(const onnx::ValueInfoProto& value) {
  return static_cast<OnnxType>(value.type().tensor_type().elem_type());
}

class Converter {
 public:
  explicit Converter(int opset) : opset_(opset) {}

  OnnxGraph GraphOf(onnx::GraphProto& proto) {
    OnnxGraph graph;
    Types& types = scopes_.emplace_back();
    for (const auto* values : {&proto.input(), &proto.value_info(), &proto.output()}) {
      for (const onnx::ValueInfoProto& value : *values) {
        if (TypeOf(value) != OnnxType::kUnknown) types[value.name()] = TypeOf(value);
      }
    }
    for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
      types[tensor.name()] = static_cast<OnnxType>(tensor.data_type());
      Take(tensor, tensor.name(), graph.constants);
    }
    for (onnx::NodeProto& node : *proto.mutable_node()) graph.nodes.push_back(NodeOf(node));
    for (const onnx::ValueInfoProto& output : proto.output())
      graph.outputs.push_back(output.name());
    scopes_.pop_back();
    return graph;
  }

 private:
  using Types = std::map<std::string, OnnxType>;

  OnnxType LookUp(const std::string& value) const {
    for (const Types& types : scopes_ | std::views::reverse) {
      if (const auto found = types.find(value); found != types.end()) return found->second;
    }
    return OnnxType::kUnknown;
  }

  OnnxNode NodeOf(onnx::NodeProto& proto) {
    OnnxNode node;
    node.inputs.assign(proto.input().begin(), proto.input().end());
    node.outputs.assign(proto.output().begin(), proto.output().end());
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const std::string& value : *values) node.types.push_back(LookUp(value));
    }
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

  int opset_;
  std::deque<Types> scopes_;  // Of the graph that is being converted, and of those around it.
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
    inputs.push_back({value.name(), std::move(shape), TypeOf(value)});
  }
  return inputs;
}

OnnxFile Read(const fs::path& path, const std::vector<std::string>& expanded,
              const Reserve& reserve) {
  auto [model, hash] = ReadStoredModel(path, reserve);
  const int opset = OpsetOf(model);
  onnx::checker::check_model(model);
  if (!model.functions().empty())
    onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
  InferTypes(model);
  Expand(model, expanded);
  OnnxFile file;
  file.hash = hash;
  file.inputs = InputsOf(model.graph());
  file.graph = Converter(opset).GraphOf(*model.mutable_graph());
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

OnnxFile ReadOnnxFile(const fs::path& path, const std::vector<std::string>& expanded,
                      const Reserve& reserve) {
  try {
    return Read(path, expanded, reserve);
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
