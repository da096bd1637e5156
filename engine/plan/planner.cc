#include "engine/plan/planner.h"

#include <omp.h>

#include <algorithm>
#include <utility>

#include "engine/graph/inference.h"
#include "engine/plan/arena.h"
#include "engine/plan/loop_nest.h"
#include "kernels/rows/copy.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {
namespace {

using Kind = Buffer::Kind;

template <class T>
void CopyTile(const LoopNest::Tile& tile) {
  kernels::Copy(tile.Operand<const T>(1), tile.Rows<T>(0), tile.rows, tile.columns);
}

void ConvertTile(const LoopNest::Tile& tile) {
  kernels::ApplyAffine({}, tile.AnyRows(1), tile.AnyRows(0), tile.rows, tile.columns);
}

void FindLifetimes(Plan& plan) {
  for (int64_t index = 0; index < std::ssize(plan.steps); ++index) {
    const auto use = [&](const View& view) {
      if (!view) return;
      Range& lifetime = plan.buffers[view.buffer].lifetime;
      lifetime = {lifetime.empty() ? index : lifetime.begin, index + 1};
    };
    std::ranges::for_each(plan.steps[index].reads, use);
    use(plan.steps[index].writes);
  }
}

}  // namespace

Plan MakePlan(const Graph& graph, const Sizes& sizes, const PlanOptions& options,
              WeightCache& cache) {
  Planner planner(graph, sizes, options, cache);
  for (int64_t index = 0; index < std::ssize(graph.outputs()); ++index) planner.PlanOutput(index);
  Plan plan = std::move(planner.plan_);
  plan.threads = options.threads;
  plan.uses_arena = options.optimize;
  FindLifetimes(plan);
  for (Buffer& buffer : plan.buffers) {
    if (buffer.lifetime.empty()) buffer.storage.reset();
  }
  if (plan.uses_arena) plan.arena_bytes = PlaceInArena(plan.buffers);
  return plan;
}

Tensor EvaluateConstant(const Graph& graph, NodeId id) {
  Graph alone;
  Node node = graph[id];
  for (NodeId& input : node.inputs) {
    if (input != kAbsent) input = alone.Add(graph[input]);
  }
  alone.Add(std::move(node));
  WeightCache cache;
  const Planner planner(alone, {}, {}, cache);
  return planner.TensorOf(planner.views_.back());
}

Planner::Planner(const Graph& graph, const Sizes& sizes, const PlanOptions& options,
                 WeightCache& cache)
    : graph_(graph), options_(options), cache_(cache), types_(graph.TypesAt(sizes)) {
  // oneDNN chooses its blocking for this many threads.
  omp_set_num_threads(options.threads);
  views_.resize(graph.size());
  joiners_.resize(graph.size(), kAbsent);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].op->joins) continue;
    for (const NodeId input : graph[id].inputs) joiners_[input] = id;
  }
  for (id_ = 0; id_ < graph.size(); ++id_) {
    shape_ = ValuesOf(types_[id_].shape);
    views_[id_] = PlanNode();
  }
}

DType Planner::DTypeFor(NodeId id) const {
  return graph_[id].attributes.contains(kStoresBf16) ? DType::kBf16 : types_[id].dtype;
}

View Planner::PlanNode() {
  const Type& type = types_[id_];
  if (node().Is(kConstant)) return ViewOf(node().constant);
  if (type.contents) return ViewOf(Tensor::Of(shape_, ValuesOf(*type.contents)));
  if (node().Is(kInput)) {
    View view = Allocate(type.dtype, Layout::Dense(shape_));
    plan_.buffers[view.buffer].kind = Kind::kInput;
    plan_.buffers[view.buffer].index =
        std::ranges::find(graph_.inputs(), id_) - graph_.inputs().begin();
    return view;
  }

  folding_ = options_.optimize && std::ranges::all_of(node().inputs, [&](NodeId input) {
               return input == kAbsent || IsConstant(views_[input]);
             });
  const int64_t first_step = std::ssize(plan_.steps);
  View view =
      Elements(shape_) == 0 ? Allocate(type.dtype, Layout::Dense(shape_)) : node().op->plan(*this);
  folding_ = false;
  const Inference inference(node(), [&](NodeId id) -> const Type& { return types_[id]; });
  Record(first_step, node().op->flops ? node().op->flops(inference, type) : 0);
  return view;
}

void Planner::PlanOutput(int64_t index) {
  id_ = graph_.outputs()[index].value;
  View view = views_[id_];
  shape_ = view.shape();
  // The last step writes straight into the caller's tensor, if it would lay it out the same way.
  const Buffer& buffer = plan_.buffers[view.buffer];
  if (buffer.kind != Kind::kTemporary || !view.layout.IsDense(RowMajor(view.layout.rank())) ||
      buffer.bytes != view.layout.elements() * ElementBytes(view.dtype)) {
    const int64_t first_step = std::ssize(plan_.steps);
    view = Allocate(view.dtype, Layout::Dense(shape_));
    Copy(views_[id_], view);
    Record(first_step, 0);
  }
  plan_.buffers[view.buffer].kind = Kind::kOutput;
  plan_.buffers[view.buffer].index = index;
}

void Planner::Record(int64_t first_step, double flops) {
  const Range steps{first_step, std::ssize(plan_.steps)};
  if (steps.empty()) return;
  plan_.nodes.push_back({node().name, std::string(node().op->name), shape_, flops, steps});
}

View Planner::Input(size_t slot) const {
  return node().has(slot) ? views_[node().input(slot)] : View{};
}

Ints Planner::Contents(size_t slot) const {
  return ValuesOf(types_[node().input(slot)].contents.value());
}

bool Planner::IsConstant(const View& view) const {
  return plan_.buffers[view.buffer].kind == Kind::kConstant;
}

const float* Planner::ConstantData(const View& view) const {
  return IsConstant(view) ? TensorOf(view).data<float>() : nullptr;
}

View Planner::ViewOf(const Tensor& tensor) {
  plan_.buffers.push_back({.kind = Kind::kConstant, .storage = tensor.storage});
  addresses_.push_back(tensor.storage.get());
  return {tensor.dtype, static_cast<int>(addresses_.size()) - 1, tensor.layout};
}

Tensor Planner::TensorOf(const View& view) const {
  return {view.dtype, view.layout, plan_.buffers[view.buffer].storage};
}

View Planner::AddBuffer(DType dtype, const Layout& layout, int64_t bytes) {
  View view = ViewOf({dtype, layout, folding_ ? AllocateStorage(bytes) : nullptr});
  if (!folding_) plan_.buffers.back() = {.kind = Kind::kTemporary, .bytes = bytes};
  return view;
}

View Planner::Allocate(DType dtype, const Layout& layout) {
  return AddBuffer(dtype, layout, layout.extent() * ElementBytes(dtype));
}

View Planner::AllocateResult(const Order& order, int64_t alignment) {
  // oneDNN's fast code reads only dense tensors.
  if (options_.uses_onednn || folding_) return Allocate(dtype(), Layout::Dense(shape_, order));
  return ResultOf(id_, order, alignment);
}

View Planner::ResultOf(NodeId id, const Order& order, int64_t alignment) {
  const Shape shape = ValuesOf(types_[id].shape);
  const int64_t axis = order.back();
  const NodeId joiner = joiners_[id];
  if (joiner != kAbsent && DTypeFor(joiner) == DTypeFor(id) &&
      (graph_[joiner].Get<int64_t>("axis") - axis) % std::ssize(shape) == 0) {
    View& joined = views_[joiner];
    if (!joined) joined = ResultOf(joiner, order, alignment);
    int64_t start = 0;
    for (size_t slot = 0; graph_[joiner].input(slot) != id; ++slot) {
      start += types_[graph_[joiner].input(slot)].shape[axis].value();
    }
    if (joined.layout.strides[axis] == 1 &&
        joined.layout.Permuted(order).Reshaped(
            {joined.layout.elements() / joined.shape()[axis], joined.shape()[axis]})) {
      return joined.With(joined.layout.Sliced(axis, start, shape[axis]));
    }
  }
  // Rows whose length is a large power of two would fall into the same cache sets, so they get one
  // more line. An output would then have to be copied.
  const bool pads =
      shape[axis] % 256 == 0 && std::ranges::count(graph_.outputs(), id, &Output::value) == 0;
  const int64_t line = kernels::kLineBytes / ElementBytes(DTypeFor(id));
  return Allocate(DTypeFor(id), Layout::Dense(shape, order, pads ? shape[axis] + line : alignment));
}

View Planner::AllocatePacked(const Shape& shape, int64_t bytes) {
  return AddBuffer(DType::kPacked, Layout::Dense(shape), bytes);
}

void Planner::Emit(Step step) {
  if (step.writes.layout.elements() == 0) return;
  if (!folding_) {
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, kernels::RoundUp(step.scratch_bytes, 4096));
    plan_.steps.push_back(std::move(step));
    return;
  }
  const Storage scratch = AllocateStorage(step.scratch_bytes);
  const int parts = step.starts_threads ? 1 : options_.threads;
  for (int part = 0; part < parts; ++part) {
    step.run({addresses_.data(), scratch.get()}, {part, parts});
  }
}

void Planner::Copy(const View& from, const View& to) {
  const LoopNest nest({to, from});
  const bool converts = from.dtype != to.dtype;
  if (converts && !nest.HasContiguousRows(1)) {
    // One step lays the elements out, and another converts them.
    const View gathered = Allocate(from.dtype, {to.shape(), to.layout.strides});
    Copy(from, gathered);
    return Copy(gathered, to);
  }
  const auto copy_tile = converts                      ? ConvertTile
                         : from.dtype == DType::kInt64 ? CopyTile<int64_t>
                         : from.dtype == DType::kBf16  ? CopyTile<kernels::Bf16>
                                                       : CopyTile<float>;
  Emit(
      {converts ? "convert" : "copy", {from}, to, [nest, copy_tile](const Frame& frame, Part part) {
         nest.Run(frame, part, copy_tile);
       }});
}

View Planner::StoredAs(const View& view, DType dtype) {
  if (view.dtype == dtype) return view;
  View converted = Allocate(dtype, Layout::Dense(view.shape(), view.layout.order()));
  Copy(view, converted);
  return converted;
}

View Planner::Dense(const View& view, const Order& order) {
  Layout dense = Layout::Dense(view.shape(), order);
  if (view.layout.IsDense(order)) {
    dense.offset = view.layout.offset;
    return view.With(std::move(dense));
  }
  const bool was_folding = folding_;
  folding_ = folding_ || (options_.optimize && IsConstant(view));
  View copy = Allocate(view.dtype, dense);
  Copy(view, copy);
  folding_ = was_folding;
  return copy;
}

View Planner::Matrix(const View& view, const Order& order) {
  const Layout ordered = view.layout.Permuted(order);
  const Shape shape{Elements({ordered.shape.begin(), ordered.shape.end() - 1}),
                    ordered.shape.back()};
  const std::optional<Layout> matrix = ordered.Reshaped(shape);
  if (matrix && matrix->strides[1] == 1) return view.With(*matrix);
  const View dense = Dense(view, order);
  return dense.With(dense.layout.Permuted(order).Reshaped(shape).value());
}

View Planner::PackedInput(size_t slot) {
  View weights = Input(slot);
  if (weights.dtype == DType::kPacked) return weights;
  return ConvertInput(slot, "packed", [&] {
    const Packing packing =
        node().op->packing(node(), slot, weights.layout, options_.precision).value();
    View packed = AllocatePacked(weights.shape(), packing.bytes);
    Emit({"pack", {weights}, packed, [=](const Frame& frame, Part part) {
            if (part.index == 0) packing.pack(frame.Data(weights), frame.Data<std::byte>(packed));
          }});
    return packed;
  });
}

View Planner::ConvertInput(size_t slot, const std::string& format,
                           const std::function<View()>& convert) {
  if (!options_.optimize || !IsConstant(Input(slot))) return convert();
  // A constant that was folded while planning may differ at another size.
  const bool shared = graph_[node().input(slot)].Is(kConstant);
  const WeightCache::key_type key{id_, std::to_string(slot) + format};
  if (const auto found = cache_.find(key); found != cache_.end()) return ViewOf(found->second);
  const bool was_folding = std::exchange(folding_, true);
  View converted = convert();
  folding_ = was_folding;
  if (shared) cache_.emplace(key, TensorOf(converted));
  return converted;
}

}  // namespace nightbench::engine
