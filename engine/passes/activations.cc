// Finds activations that an exporter has spelt out. A stretch of arithmetic is multiplied out into
// a polynomial, so the order of its factors and the place of its constants do not matter.
#include <cmath>
#include <numbers>

#include "engine/ops/activation.h"
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using Function = Activation::Function;

// Coefficients by the powers of x and of f, where f stands for one function of a polynomial in x.
using Polynomial = std::map<std::pair<int, int>, double>;

struct Formula {
  Polynomial terms;
  Activation function;
  Polynomial argument;
};

Polynomial Sum(Polynomial a, double factor, const Polynomial& b) {
  for (const auto& [powers, coefficient] : b) a[powers] += factor * coefficient;
  return a;
}

Polynomial Times(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, first] : a) {
    for (const auto& [right, second] : b)
      product[{left.first + right.first, left.second + right.second}] += first * second;
  }
  return product;
}

// Exporters write constants to six digits or more.
bool IsClose(double a, double b) { return std::abs(a - b) <= 2e-6 * std::abs(b); }

bool AreClose(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && IsClose(x.second, y.second);
  });
}

// Multiplies out what lies between a node and `x`.
class Expansion {
 public:
  Expansion(const Rewriter& rewriter, NodeId x) : rewriter_(rewriter), x_(x) {}

  std::optional<Formula> Of(const Node& node) {
    const std::optional<Polynomial> terms = Compute(node);
    return terms && argument_ ? std::optional(Formula{*terms, function_, *argument_})
                              : std::nullopt;
  }

 private:
  // GELU with tanh takes nine operators.
  static constexpr int kMaxOperators = 12;

  std::optional<Polynomial> Operand(const Node& node, size_t slot) {
    if (node.input(slot) == x_) return Polynomial{{{1, 0}, 1}};
    if (const std::optional<double> value = rewriter_.Scalar(node, slot))
      return Polynomial{{{0, 0}, *value}};
    return Compute(rewriter_[node.input(slot)]);
  }

  std::optional<Polynomial> Compute(const Node& node) {
    if (!node.op->pointwise || ++operators_ > kMaxOperators) return std::nullopt;
    const std::optional<Polynomial> a = Operand(node, 0);
    if (!a) return std::nullopt;
    if (const auto function =
            node.Is(kErf) ? Activation{Function::kErf} : ActivationOf(rewriter_.graph(), node)) {
      if (argument_) return std::nullopt;
      function_ = *function;
      argument_ = a;
      return Polynomial{{{0, 1}, 1}};
    }
    const std::optional<double> scalar = rewriter_.Scalar(node, 1);
    if (node.Is(kDiv) && scalar) return Sum({}, 1 / *scalar, *a);
    if (node.Is(kPow) && scalar == 3 && a->size() == 1) return Times(*a, Times(*a, *a));
    const std::optional<Polynomial> b =
        node.Is(kMul) || node.Is(kAdd) ? Operand(node, 1) : std::nullopt;
    if (!b) return std::nullopt;
    return node.Is(kMul) ? Times(*a, *b) : Sum(*a, 1, *b);
  }

  const Rewriter& rewriter_;
  NodeId x_;
  int operators_ = 0;
  Activation function_;
  std::optional<Polynomial> argument_;
};

struct Known {
  Formula formula;
  const Op* op;
  Attributes attributes{};
};

const std::vector<Known>& KnownActivations() {
  const Polynomial x{{{1, 0}, 1}};
  const Polynomial x_plus_3{{{0, 0}, 3}, {{1, 0}, 1}};
  const Polynomial gated{{{1, 1}, 1}};
  const Polynomial half_gated{{{1, 0}, 0.5}, {{1, 1}, 0.5}};
  const Activation relu6{.low = 0, .high = 6};
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static const std::vector<Known> known = {
      {{gated, {Function::kSigmoid}, x}, &kSwish},
      {{gated, {.function = Function::kHardSigmoid, .alpha = 1.0F / 6, .beta = 0.5F}, x},
       &kHardSwish},
      {{{{{1, 1}, 1.0 / 6}}, relu6, x_plus_3}, &kHardSwish},
      {{{{{0, 1}, 1.0 / 6}}, relu6, x_plus_3}, &kHardSigmoid, {{"alpha", 1.0F / 6}}},
      {{half_gated, {Function::kErf}, {{{1, 0}, 1 / std::numbers::sqrt2}}}, &kGelu},
      {{half_gated, {Function::kTanh}, {{{1, 0}, slope}, {{3, 0}, slope * 0.044715}}},
       &kGelu,
       {{"approximate", "tanh"}}},
  };
  return known;
}

bool Matches(Formula found, const Formula& known) {
  if (IsClose(found.function.alpha, known.function.alpha))
    found.function.alpha = known.function.alpha;
  return found.function == known.function && AreClose(found.terms, known.terms) &&
         AreClose(found.argument, known.argument);
}

// The values up to three elementwise operators before a node, nearest first.
std::vector<NodeId> Sources(const Rewriter& rewriter, const Node& node) {
  std::vector<NodeId> sources = node.inputs;
  for (size_t level = 1, next = 0; level < 3; ++level) {
    for (const size_t end = sources.size(); next < end; ++next) {
      const Node& source = rewriter[sources[next]];
      if (source.op->pointwise)
        std::ranges::remove_copy(source.inputs, std::back_inserter(sources), kAbsent);
    }
  }
  return sources;
}

}  // namespace

int RecognizeActivations(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& node = rewriter[id];
    if (node.type.dtype != DType::kFloat32 || (!node.Is(kMul) && !node.Is(kDiv))) return false;
    for (const NodeId x : Sources(rewriter, node)) {
      const Type& type = rewriter[x].type;
      if (type.shape != node.type.shape || type.dtype != DType::kFloat32) continue;
      const std::optional<Formula> formula = Expansion(rewriter, x).Of(node);
      for (const Known& known : KnownActivations()) {
        if (formula && Matches(*formula, known.formula))
          return rewriter.Replace(id, {known.op, node.name, {x}, known.attributes});
      }
    }
    return false;
  });
}

}  // namespace nightbench::engine
