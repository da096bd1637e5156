#include "engine/ops/ops.h"
#include "engine/verify/trials.h"

namespace nightbench::engine {
namespace {

NodeId Pad(Sketch& s) {
  NodeId x = s.Input({s.Pick(1, 3), s.Pick(6, 9), s.Pick(6, 20)});
  if (s.Flip()) x = s.Apply(kTranspose, {x}, {{"perm", Ints{0, 2, 1}}});
  const char* const modes[] = {"constant", "edge", "reflect", "wrap"};
  const Ints pads{s.Pick(-1, 3), s.Pick(-1, 3), s.Pick(-1, 3), s.Pick(-1, 3)};
  return s.Apply(kPad, {x, s.Integers(pads), s.Flip() ? s.Float(3) : kAbsent, s.Integers({-1, 1})},
                 {{"mode", modes[s.Pick(0, 3)]}});
}

NodeId Ranking(Sketch& s) {
  const Shape shape{s.Pick(1, 3), s.Pick(1, 9), s.Pick(1, 70)};
  const int64_t axis = s.Flip() ? 1 : -1;
  // Integers from a narrow range tie often, and are sorted by counting.
  const NodeId x = s.Flip() ? s.Input(shape) : s.Input(SeededIndexes("ties", shape, s.Pick(2, 30)));
  if (s.Flip()) {
    return s.Apply(s.Flip() ? kTopK : kTopKIndices,
                   {x, s.Integers({s.Pick(1, shape[axis == 1 ? 1 : 2])})},
                   {{"axis", axis}, {"largest", s.Pick(0, 1)}});
  }
  return s.Apply(s.Flip() ? kArgMax : kArgMin, {x},
                 {{"axis", axis}, {"keepdims", s.Pick(0, 1)}, {"select_last_index", s.Pick(0, 1)}});
}

NodeId Hash(Sketch& s) {
  NodeId x = s.Input({s.Pick(1, 3), s.Pick(1, 9), s.Pick(1, 70)}, {s.Flip() ? 0.0F : -4.0F, 1});
  const Attributes last{{"axis", int64_t{-1}}};
  if (s.Flip()) x = s.Apply(kConcat, {x, s.Apply(kNeg, {x})}, last);
  return s.Apply(kArgMax, {x}, last);
}

NodeId GatherElements(Sketch& s) {
  const Shape shape{s.Pick(1, 3), s.Pick(1, 9), s.Pick(1, 30)};
  const int64_t axis = s.Pick(1, 2);
  Shape picks = shape;
  picks[axis] = s.Pick(1, 12);
  const bool whole_rows = axis == 1 && s.Flip();
  if (whole_rows) picks[2] = 1;
  const NodeId data = s.Input(shape);
  NodeId indexes = s.Apply(
      kSub, {s.Input(SeededIndexes("indexes", picks, 2 * shape[axis])), s.Integer(shape[axis])});
  if (whole_rows) indexes = s.Apply(kExpand, {indexes, s.Integers({shape[2]})});
  return s.Apply(kGatherElements, {data, indexes}, {{"axis", axis}});
}

NodeId Unfold(Sketch& s) {
  return s.Apply(kUnfold, {s.Input({s.Pick(1, 3), s.Pick(6, 20), s.Pick(6, 20)})},
                 {{"axis", s.Pick(1, 2)}, {"size", s.Pick(1, 6)}, {"step", s.Pick(1, 4)}});
}

constexpr Trial kTrials[] = {
    {"pad", Pad},       {"ranking", Ranking}, {"hash", Hash}, {"gather_elements", GatherElements},
    {"unfold", Unfold},
};

}  // namespace

std::span<const Trial> IndexTrials() { return kTrials; }

}  // namespace nightbench::engine
