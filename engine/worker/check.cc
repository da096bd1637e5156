#include "engine/worker/check.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/verify/choices.h"
#include "engine/verify/error.h"
#include "models/inputs.h"

namespace nightbench::worker {
namespace {

using engine::Backend;
using engine::NamedTensors;
using engine::Precision;
using engine::Program;
using engine::RelativeError;
using engine::Sizes;

// Under AMP the error may be this many times the baseline's own, but never above the cap.
constexpr double kAmpFactor = 3;
constexpr double kAmpCap = 0.2;

class Checker {
 public:
  Checker(const Case& loaded, Program& program)
      : case_(loaded),
        program_(program),
        graph_(loaded.BuildGraph().graph),
        reference_(engine::TakeChoices(graph_)) {}

  Json Run() {
    CheckAt(program_, case_.sizes, WithChoices(case_.sizes, case_.inputs));
    const Sizes small = models::SmallSizes(*case_.model, case_.sizes);
    Json sizes_run = Json::array({case_.sizes});
    if (case_.options.dynamic) {
      const Sizes odd = models::OddSizes(*case_.model, case_.sizes);
      CheckAt(program_, odd, WithChoices(odd, models::SeededInputs(*case_.model, odd)));
      CheckAgainstFp64(program_, small);
      sizes_run.insert(sizes_run.end(), {odd, small});
    } else {
      // A static program takes only its own size, so the small one gets a twin.
      Program twin(graph_, small, case_.options);
      CheckAgainstFp64(twin, small);
    }
    const bool passed =
        std::ranges::all_of(checks_, [](const Json& check) { return check["passed"]; });
    return {{"passed", passed}, {"compiles", 1}, {"sizes_run", sizes_run}, {"checks", checks_}};
  }

 private:
  NamedTensors Eager(const Sizes& sizes, const NamedTensors& inputs, Precision precision) const {
    return Program(reference_, sizes,
                   {.backend = Backend::kEager,
                    .precision = precision,
                    .threads = case_.options.threads})
        .Run(inputs);
  }

  // The references go on with the buckets that the backend chooses, which a twin of it reveals.
  NamedTensors WithChoices(const Sizes& sizes, NamedTensors inputs) const {
    if (!engine::MakesChoices(graph_)) return inputs;
    NamedTensors shown = Program(engine::ShowChoices(graph_), sizes, case_.options).Run(inputs);
    for (const engine::Output& output : graph_.outputs()) shown.erase(output.name);
    inputs.merge(shown);
    return inputs;
  }

  template <class Outputs>
  void JudgeChoices(const std::string& judge, const Sizes& sizes, Outputs& outputs,
                    const NamedTensors& inputs) {
    if (!engine::MakesChoices(graph_)) return;
    Record(case_.backend + " buckets against " + judge, sizes,
           engine::ExtractShortfall(outputs, inputs),
           case_.is_amp() ? kAmpCap : engine::kFp32Limit);
  }

  // Returns eager's FP32 outputs.
  NamedTensors CheckAt(Program& program, const Sizes& sizes, const NamedTensors& inputs) {
    const bool is_eager = case_.options.backend == Backend::kEager;
    NamedTensors expected = Eager(sizes, inputs, Precision::kFp32);
    JudgeChoices("eager", sizes, expected, inputs);
    const engine::Errors errors = engine::MeasureErrors(program.Run(inputs), expected);
    if (!case_.is_amp()) {
      Record(case_.backend + (is_eager ? " against a second run" : " against eager"), sizes,
             errors.by_sample, engine::kFp32Limit);
    } else if (is_eager) {
      Record("AMP eager against FP32 eager", sizes, errors.by_sample, kAmpCap);
    } else {
      const engine::Errors eager =
          engine::MeasureErrors(Eager(sizes, inputs, Precision::kBf16), expected);
      const auto record = [&](const char* scope, double engine::Errors::* error) {
        Record("AMP " + case_.backend + " against FP32 eager" + scope, sizes, errors.*error,
               std::clamp(kAmpFactor * eager.*error, engine::kFp32Limit,
                          kAmpCap))["reference_error"] = eager.*error;
      };
      record("", &engine::Errors::overall);
      if (errors.by_sample > errors.overall) record(", by sample", &engine::Errors::by_sample);
    }
    return expected;
  }

  void CheckAgainstFp64(Program& program, const Sizes& sizes) {
    const NamedTensors inputs = WithChoices(sizes, models::SeededInputs(*case_.model, sizes));
    engine::NamedArrays exact = engine::Interpret(reference_, inputs);
    JudgeChoices("fp64", sizes, exact, inputs);
    Record("eager against fp64", sizes, RelativeError(CheckAt(program, sizes, inputs), exact),
           engine::kFp32Limit);
    if (case_.is_amp() || case_.options.backend == Backend::kEager) return;
    Record(case_.backend + " against fp64", sizes, RelativeError(program.Run(inputs), exact),
           engine::kFp32Limit);
  }

  // JSON has no infinity, so an error that is not finite is written as null.
  Json& Record(const std::string& name, const Sizes& sizes, double error, double limit) {
    return checks_.emplace_back(Json{{"name", name},
                                     {"size", sizes},
                                     {"error", error},
                                     {"limit", limit},
                                     {"passed", error < limit}});
  }

  const Case& case_;
  Program& program_;
  const engine::Graph graph_;
  const engine::Graph reference_;
  Json checks_ = Json::array();
};

}  // namespace

Json CheckAccuracy(const Case& loaded, Program& program) { return Checker(loaded, program).Run(); }

}  // namespace nightbench::worker
