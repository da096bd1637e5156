#include "kernels/onednn/primitives.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl.hpp>

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace nightbench::kernels::onednn {

using dnnl::algorithm;
using dnnl::memory;

struct Primitive::State {
  dnnl::primitive primitive;
  std::string implementation;
  std::vector<std::pair<int, memory::desc>> inputs;
  memory::desc output;
  memory::desc scratch;
};

namespace {

constexpr auto kInference = dnnl::prop_kind::forward_inference;

const dnnl::engine& Engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory::data_type TypeOf(const Operand& operand) {
  return operand.element == Element::kBf16 ? memory::data_type::bf16 : memory::data_type::f32;
}

memory::desc Describe(const Operand& operand) {
  return {operand.shape, TypeOf(operand), operand.strides};
}

// The C++ constructor, like get_size, calls a function that older libraries lack.
memory MemoryAt(void* data, const memory::desc& desc) {
  dnnl_memory_t made = nullptr;
  dnnl::error::wrap_c_api(dnnl_memory_create(&made, desc.get(), Engine().get(), data),
                          "could not create a memory object");
  return memory(made);
}

// With its own scratchpad a primitive may run only on the thread that created it.
dnnl::primitive_attr Attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

using Inputs = std::vector<std::pair<int, memory::desc>>;

Primitive Make(const dnnl::primitive_desc_base& desc, Inputs inputs) {
  return Primitive(std::make_shared<Primitive::State>(dnnl::primitive(desc.get()),
                                                      desc.impl_info_str(), std::move(inputs),
                                                      desc.dst_desc(0), desc.scratchpad_desc()));
}

Primitive MakeReorder(const memory::desc& from, const memory::desc& to) {
  return Make(dnnl::reorder::primitive_desc(Engine(), from, Engine(), to, Attributes()),
              {{DNNL_ARG_SRC, from}});
}

struct EltwiseStep {
  algorithm kind;
  float alpha = 0;
  float beta = 0;
};

std::vector<EltwiseStep> StepsOf(const Activation& activation) {
  std::vector<EltwiseStep> steps;
  switch (activation.function) {
    case Activation::Function::kNone:
      break;
    case Activation::Function::kSigmoid:
      steps.push_back({algorithm::eltwise_logistic});
      break;
    case Activation::Function::kSwish:
      steps.push_back({algorithm::eltwise_swish, 1});
      break;
    case Activation::Function::kTanh:
      steps.push_back({algorithm::eltwise_tanh});
      break;
    case Activation::Function::kLeakyRelu:
      steps.push_back({algorithm::eltwise_relu, activation.alpha});
      break;
    case Activation::Function::kHardSigmoid:
      steps.push_back({algorithm::eltwise_hardsigmoid, activation.alpha, activation.beta});
      break;
    case Activation::Function::kHardSwish:
      steps.push_back({algorithm::eltwise_hardswish, 1.0F / 6, 0.5F});
      break;
    case Activation::Function::kGelu:
      steps.push_back({algorithm::eltwise_gelu_erf});
      break;
    case Activation::Function::kGeluTanh:
      steps.push_back({algorithm::eltwise_gelu_tanh});
      break;
    case Activation::Function::kExp:
      steps.push_back({algorithm::eltwise_exp});
      break;
    case Activation::Function::kLog:
      steps.push_back({algorithm::eltwise_log});
      break;
    case Activation::Function::kSqrt:
      steps.push_back({algorithm::eltwise_sqrt});
      break;
    case Activation::Function::kErf:
      throw std::logic_error("oneDNN has no erf");
  }
  if (activation.low == 0 && activation.high == kInfinity) {
    steps.push_back({algorithm::eltwise_relu});
  } else if (activation.clamps()) {
    steps.push_back({algorithm::eltwise_clip, activation.low, activation.high});
  }
  return steps;
}

dnnl::primitive_attr AttributesFor(const Epilogue& epilogue, const Operand& output) {
  dnnl::post_ops post_ops;
  if (epilogue.residual) post_ops.append_binary(algorithm::binary_add, Describe(output));
  for (const EltwiseStep& step : StepsOf(epilogue.activation)) {
    post_ops.append_eltwise(step.kind, step.alpha, step.beta);
  }
  dnnl::primitive_attr attributes = Attributes();
  attributes.set_post_ops(post_ops);
  return attributes;
}

WeightedPrimitive MakeWeighted(const dnnl::primitive_desc_base& desc, const memory::desc& weights,
                               const Epilogue& epilogue) {
  memory::desc packed = desc.weights_desc(0);
  Inputs inputs{{DNNL_ARG_SRC, desc.src_desc(0)}, {DNNL_ARG_WEIGHTS, packed}};
  if (epilogue.bias) inputs.emplace_back(DNNL_ARG_BIAS, desc.weights_desc(1));
  if (epilogue.residual) {
    inputs.emplace_back(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, desc.dst_desc(0));
  }
  const std::vector<uint8_t> layout = packed.get_blob();
  return {Make(desc, std::move(inputs)), MakeReorder(weights, packed),
          static_cast<int64_t>(dnnl_memory_desc_get_size(packed.get())),
          std::string(layout.begin(), layout.end())};
}

// oneDNN asks OpenMP how many threads to use, both when it makes a primitive and when it runs one.
class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  ~OneThread() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

// An instruction set's mask holds the bits of every set that it extends.
bool HasIsa(unsigned isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; }

memory::desc Vector(int64_t size) { return Describe({{size}, {1}}); }

// Splits the groups off the first axis.
Operand Grouped(Operand weights, int64_t groups) {
  if (groups == 1) return weights;
  weights.shape[0] /= groups;
  weights.strides.insert(weights.strides.begin(), weights.shape[0] * weights.strides[0]);
  weights.shape.insert(weights.shape.begin(), groups);
  return weights;
}

template <class Kind>
WeightedPrimitive MakeSliding(algorithm method, const Operand& source, const Operand& weights,
                              const Operand& output, const Window& window,
                              const Epilogue& epilogue) {
  const auto& [y, x] = window;
  // oneDNN counts the gaps between taps, so its dilation starts at 0.
  const typename Kind::primitive_desc desc(
      Engine(), kInference, method, Describe(source),
      {weights.shape, TypeOf(source), memory::format_tag::any},
      epilogue.bias ? Vector(output.shape[1]) : memory::desc(), Describe(output),
      {y.stride, x.stride}, {y.dilation - 1, x.dilation - 1}, {y.pad_before, x.pad_before},
      {y.pad_after, x.pad_after}, AttributesFor(epilogue, output));
  return MakeWeighted(desc, Describe(weights), epilogue);
}

}  // namespace

std::string Version() {
  const dnnl::version_t& version = *dnnl::version();
  return std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
         std::to_string(version.patch);
}

std::string IsaName() { return dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()); }

bool HasNativeBf16() {
#ifdef __aarch64__
  if ((getauxval(AT_HWCAP2) & HWCAP2_BF16) == 0) return false;
#else
  if (!HasIsa(dnnl_cpu_isa_avx512_core_bf16)) return false;
#endif
  // A build may lack the kernels for instructions that the CPU has.
  static const bool has_kernel = [] {
    const memory::desc square({64, 64}, memory::data_type::bf16, memory::format_tag::ab);
    const memory::desc result({64, 64}, memory::data_type::f32, memory::format_tag::ab);
    const dnnl::matmul::primitive_desc product(Engine(), square, square, result, {},
                                               /*allow_empty=*/true);
    return product && !std::string_view(product.impl_info_str()).starts_with("ref");
  }();
  return has_kernel;
}

void RequireUsable(int threads) {
  constexpr int kMajor = 3, kOldestMinor = 5;
  const dnnl::version_t& version = *dnnl::version();
  if (version.major != kMajor || version.minor < kOldestMinor)
    throw std::runtime_error("oneDNN " + Version() +
                             " has loaded; it must be of version 3, from 3.5 on");
  const unsigned runtime = version.cpu_runtime;
  if (runtime == DNNL_RUNTIME_OMP || (runtime == DNNL_RUNTIME_SEQ && threads == 1)) return;
  const std::string name = runtime == DNNL_RUNTIME_SEQ   ? "one thread (SEQ)"
                           : runtime == DNNL_RUNTIME_TBB ? "TBB"
                                                         : "another threading runtime";
  throw std::runtime_error(
      "the oneDNN that has loaded is built for " + name +
      ", so it would ignore the thread count; build it with ONEDNN_CPU_RUNTIME=OMP");
}

bool HasAmx() { return HasIsa(dnnl_cpu_isa_avx512_core_amx); }

const std::string& Primitive::implementation() const { return state_->implementation; }

int64_t Primitive::scratch_bytes() const {
  return static_cast<int64_t>(dnnl_memory_desc_get_size(state_->scratch.get()));
}

void Primitive::Run(std::span<const void* const> inputs, void* output, std::byte* scratch) const {
  thread_local dnnl::stream stream(Engine());
  std::unordered_map<int, memory> arguments{
      {DNNL_ARG_DST, MemoryAt(output, state_->output)},
      {DNNL_ARG_SCRATCHPAD, MemoryAt(scratch, state_->scratch)}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [role, desc] = state_->inputs[i];
    arguments.emplace(role, MemoryAt(const_cast<void*>(inputs[i]), desc));
  }
  state_->primitive.execute(stream, arguments);
  stream.wait();
}

void Primitive::RunOnThisThread(std::span<const void* const> inputs, void* output,
                                std::byte* scratch) const {
  const OneThread scope;
  Run(inputs, output, scratch);
}

WeightedPrimitive Convolution(const Operand& source, const Operand& weights, const Operand& output,
                              const Window& window, int64_t groups, const Epilogue& epilogue) {
  return MakeSliding<dnnl::convolution_forward>(algorithm::convolution_direct, source,
                                                Grouped(weights, groups), output, window, epilogue);
}

WeightedPrimitive Deconvolution(const Operand& source, const Operand& weights,
                                const Operand& output, const Window& window, int64_t groups,
                                const Epilogue& epilogue) {
  // oneDNN wants the filters before the channels here too.
  Operand grouped = Grouped(weights, groups);
  std::swap(grouped.shape.end()[-4], grouped.shape.end()[-3]);
  std::swap(grouped.strides.end()[-4], grouped.strides.end()[-3]);
  return MakeSliding<dnnl::deconvolution_forward>(algorithm::deconvolution_direct, source, grouped,
                                                  output, window, epilogue);
}

WeightedPrimitive Linear(const Operand& source, const Operand& weights, const Operand& output,
                         const Epilogue& epilogue) {
  const int64_t columns = output.shape[1];
  const dnnl::matmul::primitive_desc desc(
      Engine(), Describe(source), {weights.shape, TypeOf(source), memory::format_tag::any},
      epilogue.bias ? Describe({{1, columns}, {columns, 1}}) : memory::desc(), Describe(output),
      AttributesFor(epilogue, output));
  return MakeWeighted(desc, Describe(weights), epilogue);
}

Primitive MatMul(const Operand& a, const Operand& b, const Operand& output) {
  return Make(dnnl::matmul::primitive_desc(Engine(), Describe(a), Describe(b), Describe(output),
                                           Attributes()),
              {{DNNL_ARG_SRC, Describe(a)}, {DNNL_ARG_WEIGHTS, Describe(b)}});
}

Primitive PanelMatMul(int64_t rows, int64_t depth, int64_t row_stride) {
  constexpr int64_t kColumns = kPanelMatMulColumns;
  const OneThread scope;
  const memory::desc left = Describe({{rows, depth}, {row_stride, 1}, Element::kBf16});
  const memory::desc panel({depth, kColumns}, memory::data_type::bf16,
                           memory::format_tag::BA16a64b2a);
  return Make(dnnl::matmul::primitive_desc(
                  Engine(), left, panel, Describe({{rows, kColumns}, {kColumns, 1}}), Attributes()),
              {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, panel}});
}

Primitive Reorder(const Operand& source, const Operand& output) {
  return MakeReorder(Describe(source), Describe(output));
}

}  // namespace nightbench::kernels::onednn
