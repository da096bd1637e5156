#include "models/onnx/signature.h"

#include <fmt/ranges.h>

#include <charconv>
#include <ranges>
#include <set>

namespace nightbench::models {
namespace {

using engine::Dim;
using engine::DType;
using engine::InvalidModel;

std::string Lowercase(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

bool Mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [lower = Lowercase(name)](std::string_view word) {
    return lower.find(word) != std::string::npos;
  });
}

bool NamesBatch(const std::string& symbol) {
  const std::string name = Lowercase(symbol);
  return name == kBatch || name == "batch_size" || name == "batchsize";
}

bool NamesSequence(const std::string& symbol) {
  return Mentions(symbol, {"seq", "length", "token"});
}

// The sizes that the user has given to symbols, by name or by a file of inputs.
engine::Sizes GivenSizes(const OnnxFile& file, const OnnxSettings& settings) {
  engine::Sizes given = settings.dims;
  for (const OnnxInput& input : file.inputs) {
    const auto shape = settings.shapes.find(input.name);
    if (shape == settings.shapes.end() || shape->second.size() != input.shape.size()) continue;
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (const auto symbol = input.shape[axis].symbol())
        given.emplace(*symbol, shape->second[axis]);
    }
  }
  return given;
}

// A symbol that is named so is the batch wherever it stands; without one, the first that leads an
// input is. Exporters often give each input's batch a name of its own, so other symbols that only
// ever lead are the batch too, unless something says otherwise.
std::set<std::string> BatchSymbols(const OnnxFile& file, const OnnxSettings& settings) {
  std::set<std::string> batch, inner;
  std::vector<std::string> leading;
  for (const OnnxInput& input : file.inputs) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const std::optional<std::string> symbol = input.shape[axis].symbol();
      if (!symbol) continue;
      if (NamesBatch(*symbol)) batch.insert(*symbol);
      if (axis > 0) inner.insert(*symbol);
      if (axis == 0) leading.push_back(*symbol);
    }
  }
  if (std::ranges::any_of(inner, NamesBatch) || leading.empty()) return batch;
  if (batch.empty()) {
    const bool leads_first = !file.inputs[0].shape.empty() && file.inputs[0].shape[0].symbol();
    if (!leads_first)
      std::erase_if(leading, [&](const auto& name) { return inner.contains(name); });
    if (leading.empty()) return batch;
    batch.insert(leading.front());
  }
  const engine::Sizes given = GivenSizes(file, settings);
  const std::string first = *batch.begin();
  const int64_t samples = given.contains(first) ? given.at(first) : settings.batch.value_or(1);
  for (const std::string& symbol : leading) {
    const bool differs = given.contains(symbol) && given.at(symbol) != samples;
    if (!differs && !inner.contains(symbol) && !NamesSequence(symbol)) batch.insert(symbol);
  }
  return batch;
}

Role RoleOf(const std::string& symbol, OnnxType type, size_t axis, size_t rank) {
  if (Mentions(symbol, {"+"})) return Role::kSum;
  if (type != OnnxType::kFloat || NamesSequence(symbol)) return Role::kSequence;
  if (rank == 4 && axis > 0)
    return axis == 1 && !Mentions(symbol, {"height"}) ? Role::kChannels : Role::kSide;
  return rank == 3 && axis == 1 ? Role::kSequence : Role::kOther;
}

int64_t DefaultSize(Role role, const OnnxSettings& settings) {
  if (role == Role::kBatch) return settings.batch.value_or(1);
  if (role == Role::kChannels) return 3;
  if (role == Role::kSide) return 224;
  return role == Role::kSequence ? settings.seq.value_or(128) : 128;
}

// The rows of the smallest table that an input picks from, with only views on the way.
std::optional<int64_t> TableRows(const OnnxGraph& graph, const std::string& input) {
  const std::set<std::string> views = {"Cast",  "Expand",  "Flatten",   "Identity", "Reshape",
                                       "Slice", "Squeeze", "Transpose", "Unsqueeze"};
  std::set<std::string> aliases = {input};
  std::optional<int64_t> rows;
  for (const OnnxNode& node : graph.nodes) {
    if (views.contains(node.op) && aliases.contains(node.inputs[0]))
      aliases.insert(node.outputs[0]);
    if (node.op != "Gather" || !aliases.contains(node.inputs[1])) continue;
    const auto table = graph.constants.find(node.inputs[0]);
    const bool picks_rows = engine::Node{.attributes = node.attributes}.Get<int64_t>("axis") == 0;
    if (table == graph.constants.end() || !picks_rows || table->second.layout.rank() == 0 ||
        table->second.elements() == 0)
      continue;
    rows = std::min(table->second.shape()[0], rows.value_or(table->second.shape()[0]));
  }
  return rows;
}

std::optional<Draw> DrawOf(const OnnxFile& file, const std::string& input, OnnxType type,
                           const OnnxSettings& settings) {
  const DType dtype = type == OnnxType::kFloat ? DType::kFloat32 : DType::kInt64;
  if (const auto range = settings.ranges.find(input); range != settings.ranges.end()) {
    const auto [least, most] = range->second;
    const bool is_flag = type == OnnxType::kBool;
    if (least > most || least < (is_flag ? 0 : INT32_MIN) || most > (is_flag ? 1 : INT32_MAX)) {
      throw InvalidModel(fmt::format("input {} cannot range from {} to {}", input, least, most));
    }
    return Draw{dtype, least, most};
  }
  if (Mentions(input, {"mask"})) return Draw{dtype, 1, 1};
  if (type == OnnxType::kFloat) return std::nullopt;
  return Draw{dtype, 0, type == OnnxType::kBool ? 1 : TableRows(file.graph, input).value_or(2) - 1};
}

template <class Settings>
void RequireKnown(const Settings& settings, const std::set<std::string>& known,
                  std::string_view kind) {
  for (const auto& [name, value] : settings) {
    if (known.contains(name)) continue;
    throw InvalidModel(
        fmt::format("the model has no {} named {}; it has {}", kind, name,
                    known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

}  // namespace

void Signature::CompleteSums(engine::Sizes& sizes) const {
  for (const Symbol& symbol : symbols) {
    if (symbol.role != Role::kSum || symbol.is_named) continue;
    std::string text = symbol.name;
    std::erase(text, ' ');
    int64_t sum = 0;
    for (const auto part : std::views::split(text, '+')) {
      const std::string term(part.begin(), part.end());
      int number = 0;
      std::from_chars(term.data(), term.data() + term.size(), number);
      // The bound keeps sums of sums from overflowing; no tensor may be so long.
      sum = std::min(sum + (sizes.contains(term) ? sizes[term] : number), 2 * engine::kMaxElements);
    }
    if (sum > 0) sizes[symbol.name] = sum;
  }
}

Signature SignatureOf(const OnnxFile& file, const OnnxSettings& settings) {
  const std::set<std::string> batch_symbols = BatchSymbols(file, settings);
  std::set<std::string> symbol_names, input_names;
  std::optional<int64_t> batch = settings.batch;
  Signature signature;
  for (const OnnxInput& input : file.inputs) {
    const OnnxType type = input.type;
    input_names.insert(input.name);
    InputSpec spec{.name = input.name,
                   .shape = input.shape,
                   .index_limit = type == OnnxType::kBool ? 2 : 0,
                   .draw = DrawOf(file, input.name, type, settings)};
    for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
      const std::optional<std::string> own = spec.shape[axis].symbol();
      if (!own) continue;
      symbol_names.insert(*own);
      const bool is_batch = batch_symbols.contains(*own);
      const Symbol symbol{is_batch ? kBatch : *own,
                          is_batch ? Role::kBatch : RoleOf(*own, type, axis, spec.shape.size()),
                          settings.dims.contains(*own)};
      spec.shape[axis] = Dim::Symbol(symbol.name);
      if (signature.nominal.emplace(symbol.name, DefaultSize(symbol.role, settings)).second)
        signature.symbols.push_back(symbol);
      if (!symbol.is_named) continue;
      const int64_t size = signature.nominal[symbol.name] = settings.dims.at(*own);
      if (is_batch && std::exchange(batch, size).value_or(size) != size) {
        throw InvalidModel(*own + " is the batch, which is set to two different sizes");
      }
    }
    signature.inputs.push_back(std::move(spec));
  }
  RequireKnown(settings.dims, symbol_names, "symbolic dimension");
  RequireKnown(settings.ranges, input_names, "input");
  signature.CompleteSums(signature.nominal);
  return signature;
}

}  // namespace nightbench::models
