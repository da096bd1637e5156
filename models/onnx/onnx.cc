#include "models/onnx/onnx.h"

#include <fmt/ranges.h>
#include <strings.h>

#include "engine/program/program.h"
#include "models/onnx/import.h"

namespace nightbench::models {
namespace {

using engine::InvalidModel;
using engine::Sizes;

// Sizes to check at, in order of choice. A file does not say which sizes its graph can take.
struct Candidate {
  int64_t length;
  int64_t side;
};
constexpr int64_t kUnchanged = INT64_MAX;
const std::vector<Candidate> kSmall = {{7, 32}, {16, 64}, {32, 96}, {64, 128}, {2, kUnchanged}};
const std::vector<Candidate> kOdd = {{37, 75}, {11, 96}, {48, 160},      {24, 64},
                                     {5, 48},  {3, 16},  {1, kUnchanged}};

bool Fits(const engine::Graph& graph, const Sizes& sizes) {
  try {
    return !graph.TypesAt(sizes).empty();
  } catch (const InvalidModel&) {
    return false;
  }
}

}  // namespace

bool IsOnnxPath(const std::filesystem::path& path) {
  return strcasecmp(path.extension().c_str(), ".onnx") == 0;
}

OnnxModel::OnnxModel(std::filesystem::path path, const OnnxSettings& settings)
    : path_(std::move(path)),
      file_(ReadOnnxFile(path_, ExpandedOperators(), settings.reserve)),
      hash_(file_->hash) {
  try {
    signature_ = SignatureOf(*file_, settings);
  } catch (const InvalidModel& error) {
    throw InvalidModel(path_.string() + ": " + error.what());
  }
  for (const OnnxInput& input : file_->inputs) input_types_.push_back(NameOf(input.type));
  model_.name = path_;
  model_.inputs = signature_.inputs;
  const bool has_axis = !model_.inputs.empty() && !model_.inputs[0].shape.empty() &&
                        model_.inputs[0].shape[0].is_constant();
  model_.batch = has_axis ? model_.inputs[0].shape[0].value() : 1;
  if (settings.batch && !nominal().contains(kBatch) && *settings.batch != model_.batch) {
    throw InvalidModel(fmt::format("{}: the batch is fixed at {}; export it as a dynamic axis",
                                   path_.string(), model_.batch));
  }
  ChooseCheckSizes(
      nominal(), [](const Symbol& symbol) { return symbol.role != Role::kBatch; },
      [](const Sizes&) { return true; });
}

std::optional<std::string> OnnxModel::SequenceSymbol() const {
  for (const Symbol& symbol : signature_.symbols) {
    if (symbol.role == Role::kSequence && !symbol.is_named) return symbol.name;
  }
  return std::nullopt;
}

OnnxFile OnnxModel::TakeFile() {
  if (file_) return *std::exchange(file_, std::nullopt);
  OnnxFile file = ReadOnnxFile(path_, ExpandedOperators(), [](double) {});
  if (file.hash != hash_) throw InvalidModel(path_.string() + " changed while it was in use");
  return file;
}

ModelGraph OnnxModel::ImportWith(const OnnxFile& file, const Sizes& sizes,
                                 const IsFixed& is_fixed) const {
  std::vector<engine::Dims> shapes;
  for (const InputSpec& input : signature_.inputs) {
    shapes.push_back(input.shape);
    for (const Symbol& symbol : signature_.symbols) {
      if (is_fixed(symbol))
        std::ranges::replace(shapes.back(), engine::Dim::Symbol(symbol.name),
                             sizes.at(symbol.name));
    }
  }
  ModelGraph built = ImportGraph(file, shapes);
  built.graph.TypesAt(sizes);  // Sizes that only the numbers show to clash throw here.
  return built;
}

ModelGraph OnnxModel::Import(const Sizes& sizes, bool dynamic) {
  // A dynamic case may hold still only channels, and what the user has named.
  constexpr size_t kDynamicAttempts = 2;
  const std::vector<IsFixed> attempts = {
      [](const Symbol& symbol) { return symbol.role == Role::kChannels; },
      [](const Symbol& symbol) {
        return symbol.role == Role::kChannels || (symbol.is_named && symbol.role != Role::kBatch);
      },
      [](const Symbol& symbol) { return symbol.role != Role::kBatch; },
      [](const Symbol&) { return true; }};
  const OnnxFile file = TakeFile();
  std::string obstacle = "the model has no symbolic dimension that can take three sizes";
  for (size_t attempt = 0;; ++attempt) {
    const bool is_last = attempt + 1 == attempts.size();
    ModelGraph built;
    try {
      built = ImportWith(file, sizes, attempts[attempt]);
    } catch (const InvalidModel& error) {
      if (is_last) {
        const std::string at = sizes.empty() ? "" : fmt::format(" with the dimensions {}", sizes);
        throw InvalidModel(
            fmt::format("{} cannot be run{}:\n  {}", path_.string(), at, error.what()));
      }
      if (attempt < kDynamicAttempts) obstacle = error.what();
      continue;
    }
    if (dynamic && attempt >= kDynamicAttempts) throw engine::DynamicSpecialized(obstacle);
    if (dynamic && built.graph.specialization()) {
      obstacle = *built.graph.specialization();
      continue;
    }
    ChooseCheckSizes(sizes, attempts[attempt],
                     [&](const Sizes& other) { return Fits(built.graph, other); });
    if (dynamic && model_.check_sizes->size() < 2) throw engine::DynamicSpecialized(obstacle);
    return built;
  }
}

void OnnxModel::ChooseCheckSizes(const Sizes& sizes, const IsFixed& is_fixed,
                                 const std::function<bool(const Sizes&)>& fits) {
  std::vector<Sizes>& chosen = model_.check_sizes.emplace();
  const auto choose = [&](const Candidate& candidate, int64_t batch) {
    Sizes other = sizes;
    for (const Symbol& symbol : signature_.symbols) {
      if (is_fixed(symbol)) continue;
      int64_t& size = other[symbol.name];
      size = symbol.role == Role::kBatch
                 ? batch
                 : std::min(size, symbol.role == Role::kSide ? candidate.side : candidate.length);
    }
    signature_.CompleteSums(other);
    const bool is_new = other != sizes && std::ranges::count(chosen, other) == 0 && fits(other);
    if (is_new) chosen.push_back(other);
    return is_new;
  };
  const int64_t timed = sizes.contains(kBatch) ? sizes.at(kBatch) : 1;
  for (const auto* candidates : {&kSmall, &kOdd}) {
    const int64_t wanted = 2 + std::ssize(chosen);
    const int64_t batch = wanted == timed ? 5 : wanted;
    // The batch is left as it is only where the graph takes no other.
    for (const int64_t samples : {batch, timed}) {
      const auto works = [&](const Candidate& candidate) { return choose(candidate, samples); };
      if (std::ranges::any_of(*candidates, works) || works({kUnchanged, kUnchanged})) break;
    }
  }
}

}  // namespace nightbench::models
