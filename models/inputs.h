#pragma once

#include "models/model.h"

namespace nightbench::models {

// The model's default sizes, except where a batch or sequence length is given.
engine::Sizes NominalSizes(const Model& model, std::optional<int64_t> batch,
                           std::optional<int64_t> seq);

// Two samples at the model's small size, or three if that is what `nominal` is.
engine::Sizes SmallSizes(const Model& model, const engine::Sizes& nominal);

// An awkward size, which differs from both of those.
engine::Sizes OddSizes(const Model& model, const engine::Sizes& nominal);

engine::Shape ShapeAt(const InputSpec& input, const engine::Sizes& sizes);

engine::NamedTensors SeededInputs(const Model& model, const engine::Sizes& sizes);

// Throws InvalidModel for an input that is missing or unknown, or an index out of range.
engine::NamedTensors ReadInputs(const Model& model, const std::filesystem::path& path);

}  // namespace nightbench::models
