#include "models/inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace nightbench::models {

using engine::NamedTensors;
using engine::Sizes;
using engine::Tensor;

namespace {

// Each channel of each image gets its own brightness and contrast. Plain noise would pool to the
// same answer for every sample, and a check could then not tell one sample from another.
void VaryPlanes(const std::string& name, const Tensor& images) {
  const int64_t planes = images.shape()[0] * images.shape()[1];
  const int64_t area = images.shape()[2] * images.shape()[3];
  const Tensor brightness = engine::SeededFloats(name + ".brightness", {planes}, {0, 0.5F});
  const Tensor contrast = engine::SeededFloats(name + ".contrast", {planes}, {0.85F, 0.2F});
  for (int64_t plane = 0; plane < planes; ++plane) {
    const float shift = brightness.At<float>(plane);
    const float scale = contrast.At<float>(plane);
    for (float& value : std::span(images.data<float>() + plane * area, area))
      value = value * scale + shift;
  }
}

Tensor Drawn(const std::string& name, const engine::Shape& shape, const Draw& draw) {
  Tensor numbers = engine::SeededIndexes(name, shape, draw.most - draw.least + 1);
  const std::span values(numbers.data<int64_t>(), numbers.elements());
  for (int64_t& value : values) value += draw.least;
  return draw.dtype == engine::DType::kInt64
             ? numbers
             : Tensor::Of<float>(shape, {values.begin(), values.end()});
}

}  // namespace

Sizes NominalSizes(const Model& model, std::optional<int64_t> batch, std::optional<int64_t> seq) {
  Sizes sizes{{kBatch, batch.value_or(model.batch)}};
  for (const Extent& extent : model.extents) {
    sizes[extent.symbol] = extent.is_sequence ? seq.value_or(extent.nominal) : extent.nominal;
  }
  return sizes;
}

Sizes SmallSizes(const Model& model, const Sizes& nominal) {
  if (model.check_sizes) return model.check_sizes->empty() ? nominal : model.check_sizes->front();
  Sizes sizes{{kBatch, 2}};
  for (const Extent& extent : model.extents) sizes[extent.symbol] = extent.small;
  if (sizes == nominal) ++sizes[kBatch];
  return sizes;
}

Sizes OddSizes(const Model& model, const Sizes& nominal) {
  if (model.check_sizes) return model.check_sizes->empty() ? nominal : model.check_sizes->back();
  Sizes sizes{
      {kBatch, nominal.at(kBatch) == 3 || SmallSizes(model, nominal).at(kBatch) == 3 ? 5 : 3}};
  int64_t nudge = 1;
  for (const Extent& extent : model.extents) {
    const int64_t steps =
        std::max<int64_t>(0, nominal.at(extent.symbol) - extent.small) / extent.step;
    sizes[extent.symbol] = extent.small + (steps / 5 + nudge++) * extent.step;
  }
  return sizes;
}

engine::Shape ShapeAt(const InputSpec& input, const Sizes& sizes) {
  engine::Shape shape;
  for (const engine::Dim& dim : input.shape) {
    shape.push_back(dim.is_constant() ? dim.value() : sizes.at(dim.symbol().value()));
  }
  return shape;
}

NamedTensors SeededInputs(const Model& model, const Sizes& sizes) {
  NamedTensors inputs;
  for (const InputSpec& input : model.inputs) {
    const engine::Shape shape = ShapeAt(input, sizes);
    if (input.draw) {
      inputs[input.name] = Drawn(input.name, shape, *input.draw);
      continue;
    }
    const std::string& seed = input.defaults_to.empty() ? input.name : input.defaults_to;
    const bool holds_indexes = input.index_limit > 0;
    inputs[input.name] = holds_indexes ? engine::SeededIndexes(seed, shape, input.index_limit)
                                       : engine::SeededFloats(seed, shape);
    if (!holds_indexes && shape.size() == 4) VaryPlanes(seed, inputs[input.name]);
  }
  return inputs;
}

NamedTensors ReadInputs(const Model& model, const std::filesystem::path& path) {
  SafetensorsFile file(path);
  std::vector<std::string> names(model.inputs.size());
  std::ranges::transform(model.inputs, names.begin(), &InputSpec::name);
  for (const std::string& name : file.Names()) {
    if (std::ranges::count(names, name) > 0) continue;
    throw engine::InvalidModel(fmt::format("{}: {} has no input named {}; it takes {}",
                                           path.string(), model.name, name,
                                           fmt::join(names, " and ")));
  }

  NamedTensors inputs;
  for (const InputSpec& input : model.inputs) {
    const bool defaults = !file.Has(input.name) && !input.defaults_to.empty();
    const Tensor& tensor = inputs[input.name] =
        file.Read(defaults ? input.defaults_to : input.name);
    if (input.index_limit == 0 || tensor.dtype != engine::DType::kInt64) continue;
    // Gather checks too, but as ONNX defines it, it would count a negative token from the end.
    for (const int64_t index : std::span(tensor.data<int64_t>(), tensor.elements())) {
      if (index >= 0 && index < input.index_limit) continue;
      throw engine::InvalidModel(fmt::format("{}: {} holds the index {}, which is outside 0 to {}",
                                             path.string(), input.name, index,
                                             input.index_limit - 1));
    }
  }
  return inputs;
}

}  // namespace nightbench::models
