#pragma once

#include "kernels/gemm/microkernel.h"

namespace nightbench::kernels::onednn {

// An entry for the table of microkernels, whose panels oneDNN multiplies. It is how our plans reach
// AMX, which Highway lacks.
Microkernel PanelMicrokernel(std::string_view target);

}  // namespace nightbench::kernels::onednn
