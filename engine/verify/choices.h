#pragma once

#include "engine/reference/reference.h"

// A model that hashes is discontinuous: one rounding can send a token to another bucket, and two
// correct runs then differ widely. So both sides of a comparison use the choices of one, and the
// other judges them. A choice is an ArgMax over the last axis that has the attribute kIsChoice.
namespace nightbench::engine {

bool MakesChoices(const Graph& graph);

// Also outputs each choice.
Graph ShowChoices(Graph graph);

// Takes each choice as an input, and outputs under that name the scores it would have chosen by.
Graph TakeChoices(Graph graph);

// Moves those scores out of `outputs`, and gives how far the worst choice in `inputs` falls short
// of the best score, over the scores' RMS. It is small only if the two differ just at near-ties.
double ExtractShortfall(NamedTensors& outputs, const NamedTensors& inputs);
double ExtractShortfall(NamedArrays& outputs, const NamedTensors& inputs);

}  // namespace nightbench::engine
