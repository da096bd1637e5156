#include "kernels/gemm/strassen_steps.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace nightbench::kernels {
namespace {

using Steps = std::vector<StrassenStep>;

Steps OneLevel() {
  return {
      {{{0, 0}, {1, 1}}, {{0, 0}, {1, 1}}, {{0, 0}, {1, 1}}},
      {{{1, 0}, {1, 1}}, {{0, 0}}, {{1, 0}, {1, 1, -1}}},
      {{{0, 0}}, {{0, 1}, {1, 1, -1}}, {{0, 1}, {1, 1}}},
      {{{1, 1}}, {{1, 0}, {0, 0, -1}}, {{0, 0}, {1, 0}}},
      {{{0, 0}, {0, 1}}, {{1, 1}}, {{0, 0, -1}, {0, 1}}},
      {{{1, 0}, {0, 0, -1}}, {{0, 0}, {0, 1}}, {{1, 1}}},
      {{{0, 1}, {1, 1, -1}}, {{1, 0}, {1, 1}}, {{0, 0}}},
  };
}

std::vector<Term> Nested(const std::vector<Term>& outer, const std::vector<Term>& inner) {
  std::vector<Term> terms;
  for (const Term& big : outer) {
    for (const Term& small : inner) {
      terms.push_back(
          {2 * big.row + small.row, 2 * big.column + small.column, big.sign * small.sign});
    }
  }
  std::ranges::stable_partition(terms, [](const Term& term) { return term.sign > 0; });
  return terms;
}

Steps TwoLevels() {
  Steps steps;
  for (const StrassenStep& outer : OneLevel()) {
    for (const StrassenStep& inner : OneLevel()) {
      steps.push_back(
          {Nested(outer.a, inner.a), Nested(outer.b, inner.b), Nested(outer.c, inner.c)});
    }
  }
  return steps;
}

Steps WithEndsMarked(Steps steps) {
  const auto mark = [](auto&& in_order, bool Term::* flag) {
    std::set<std::pair<int, int>> seen;
    for (StrassenStep& step : in_order) {
      for (Term& term : step.c) term.*flag = seen.emplace(term.row, term.column).second;
    }
  };
  mark(steps, &Term::is_first);
  mark(std::views::reverse(steps), &Term::is_last);
  return steps;
}

}  // namespace

const Steps& StrassenSteps(int levels) {
  static const Steps steps[] = {WithEndsMarked(OneLevel()), WithEndsMarked(TwoLevels())};
  return steps[levels - 1];
}

}  // namespace nightbench::kernels
