#pragma once

#include "engine/ops/lowering/product.h"

// The step behind convolutions that a pass has marked as direct: their patches are read where they
// lie, in a padded copy of a band of the image. The weights are packed as for any product.
namespace nightbench::engine {

void EmitDirect(Planner& planner, const ProductOperands& operands);

}  // namespace nightbench::engine
