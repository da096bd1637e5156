#include "models/onnx/import.h"

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "models/onnx/lowering.h"

namespace nightbench::models {
namespace {

using namespace engine;

const std::map<std::string_view, OnnxRule>& Rules() {
  static const auto rules = [] {
    std::map<std::string_view, OnnxRule> by_name;
    for (const auto group : {ElementwiseRules, ShapeRules, LayerRules}) {
      for (OnnxRule& rule : group()) by_name.emplace(rule.op, std::move(rule));
    }
    // The importer follows a branch itself.
    by_name.emplace("If", OnnxRule{"If", nullptr, "else_branch then_branch",
                                   "the condition follows from shapes and constants"});
    return by_name;
  }();
  return rules;
}

std::vector<std::string_view> Words(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(text, separator))
    words.emplace_back(word.begin(), word.end());
  return words;
}

// The attribute as it should be reported, unless the rule takes it.
std::optional<std::string> Refused(const OnnxRule& rule, const OnnxNode& node,
                                   const std::string& name) {
  for (const std::string_view entry : Words(rule.attributes, ' ')) {
    const std::vector<std::string_view> sides = Words(entry, '=');
    if (sides[0] != name) continue;
    if (sides.size() == 1) return std::nullopt;
    const Attribute& attribute = node.attributes.at(name);
    const auto* text = std::get_if<std::string>(&attribute);
    const std::string value = text ? *text : std::to_string(std::get<int64_t>(attribute));
    if (std::ranges::count(Words(sides[1], '|'), value) > 0) return std::nullopt;
    return fmt::format("{}={}", name, value);
  }
  return name;
}

class Importer {
 public:
  explicit Importer(const OnnxFile& file) : file_(file) {}

  ModelGraph Run(const std::vector<Dims>& shapes) {
    Survey(file_.graph);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const std::string& name = file_.inputs[i].name;
      const OnnxType type = file_.inputs[i].type;
      if (IsSupported(type)) {
        values_[name] = built_.graph.AddInput(
            name, type == OnnxType::kFloat ? DType::kFloat32 : DType::kInt64, shapes[i]);
      } else {
        unsupported_["an input of type " + NameOf(type)].push_back(name);
      }
    }
    Lower(file_.graph);
    for (const std::string& name : file_.graph.outputs) {
      if (values_.contains(name)) {
        built_.graph.AddOutput(name, values_[name]);
      } else if (unsupported_.empty() && faults_.empty()) {
        faults_.push_back("output " + name + " has an unsupported type");
      }
    }
    if (file_.graph.outputs.empty()) faults_.emplace_back("the model has no output");
    Report();
    built_.graph.Prune();
    return std::move(built_);
  }

 private:
  // Finds what can be told from each node alone, so that one fault does not hide those after it.
  void Survey(const OnnxGraph& graph) {
    used_.insert(graph.outputs.begin(), graph.outputs.end());
    for (const OnnxNode& node : graph.nodes) {
      used_.insert(node.inputs.begin(), node.inputs.end());
      for (const std::string& objection : Objections(node)) {
        unsupported_[objection].push_back(node.name);
        refused_.insert(&node);
      }
      for (const auto& [name, subgraph] : node.subgraphs) Survey(subgraph);
    }
  }

  std::set<std::string> Objections(const OnnxNode& node) const {
    const auto rule = Rules().find(node.op);
    if (rule == Rules().end()) return {node.op};
    if (node.is_obsolete) return {node.op + " as it was before opset 11"};
    std::set<std::string> objections;
    for (const std::string& name : node.attribute_names) {
      if (const auto refused = Refused(rule->second, node, name))
        objections.insert(node.op + " with " + *refused);
    }
    for (const OnnxType type : node.types) {
      if (type != OnnxType::kUnknown && !IsSupported(type))
        objections.insert(node.op + " on " + NameOf(type));
    }
    return objections;
  }

  // A value that cannot be computed is left out, and so are the nodes that need it.
  void Lower(const OnnxGraph& graph) {
    for (const auto& [name, tensor] : graph.constants) {
      values_[name] = built_.graph.AddConstant(name, tensor);
      if (tensor.dtype == DType::kFloat32 && tensor.layout.rank() > 0)
        built_.parameters += tensor.elements();
    }
    for (const OnnxNode& node : graph.nodes) {
      const auto is_known = [&](const std::string& name) {
        return name.empty() || values_.contains(name);
      };
      if (refused_.contains(&node) || !std::ranges::all_of(node.inputs, is_known)) continue;
      try {
        Lower(node);
      } catch (const InvalidModel& error) {
        faults_.emplace_back(error.what());
      } catch (const std::logic_error& error) {
        AddFault(node, error);
      } catch (const std::overflow_error& error) {
        AddFault(node, error);
      }
    }
  }

  void AddFault(const OnnxNode& node, const std::exception& error) {
    faults_.push_back(fmt::format("{} node {}: {}", node.op, node.name, error.what()));
  }

  void Lower(const OnnxNode& node) {
    NodeIds inputs;
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? kAbsent : values_.at(name));
    Lowering lowering(built_.graph, node, std::move(inputs));
    const NodeIds outputs =
        node.op == "If" ? FollowBranch(lowering) : Rules().at(node.op).lower(lowering);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= outputs.size()) {
        if (used_.contains(node.outputs[i]))
          unsupported_[fmt::format("{} with output {}", node.op, i + 1)].push_back(node.name);
      } else if (outputs[i] != kAbsent) {
        values_[node.outputs[i]] = outputs[i];
      }
    }
  }

  NodeIds FollowBranch(Lowering& at) {
    const std::string taken = at.Number(at[0]) != 0 ? "then_branch" : "else_branch";
    NodeIds outputs;
    for (const auto& [name, branch] : at.node().subgraphs) {
      if (name != taken) continue;
      Lower(branch);
      for (const std::string& output : branch.outputs)
        outputs.push_back(values_.contains(output) ? values_[output] : kAbsent);
    }
    return outputs;
  }

  void Report() const {
    constexpr size_t kNamesShown = 8;
    std::vector<std::string> lines;
    for (const auto& [what, nodes] : unsupported_) {
      lines.push_back(fmt::format("{} is unsupported: {}", what,
                                  fmt::join(nodes | std::views::take(kNamesShown), ", ")));
      if (nodes.size() > kNamesShown)
        lines.back() += fmt::format(" and {} more", nodes.size() - kNamesShown);
    }
    lines.insert(lines.end(), faults_.begin(), faults_.end());
    if (!lines.empty()) throw InvalidModel(fmt::to_string(fmt::join(lines, "\n  ")));
  }

  const OnnxFile& file_;
  ModelGraph built_;
  std::map<std::string, NodeId> values_;
  std::set<std::string> used_;
  std::set<const OnnxNode*> refused_;
  std::map<std::string, std::vector<std::string>> unsupported_;  // The nodes' names, by cause.
  std::vector<std::string> faults_;
};

}  // namespace

const std::vector<std::string>& ExpandedOperators() {
  static const std::vector<std::string> names = {"Attention", "RotaryEmbedding"};
  return names;
}

std::vector<OnnxOperator> OnnxOperators() {
  std::vector<OnnxOperator> operators;
  for (const auto& [name, rule] : Rules()) {
    operators.push_back(
        {std::string(name), std::string(rule.attributes), std::string(rule.limits)});
  }
  for (const std::string& name : ExpandedOperators())
    operators.push_back({name, "", "imported as the function that ONNX defines for it"});
  std::ranges::sort(operators, {}, &OnnxOperator::name);
  return operators;
}

ModelGraph ImportGraph(const OnnxFile& file, const std::vector<Dims>& shapes) {
  return Importer(file).Run(shapes);
}

}  // namespace nightbench::models
