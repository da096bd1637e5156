#include "harness/config/planner.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

bool IsOwnModel(const std::string& model) {
  return model.find(':') != std::string::npos || model.ends_with(".py");
}

// "file.py:function" with the file's path made absolute; "module:function" stays as it is.
std::string LocateOwnModel(const std::string& model, const std::filesystem::path& folder) {
  const size_t colon = model.rfind(':');
  if (!model.substr(0, colon).ends_with(".py")) return model;
  const std::filesystem::path file = (folder / model.substr(0, colon)).lexically_normal();
  if (colon == std::string::npos) throw UsageError("name the model's function: " + model + ":NAME");
  if (!std::filesystem::is_regular_file(file))
    throw UsageError("there is no file " + file.string());
  return file.string() + model.substr(colon);
}

}  // namespace

const Backend& Planner::FindBackend(const std::string& name) const {
  if (config_.backends.contains(name)) return config_.backends.at(name);
  std::vector<std::string> known;
  known.reserve(config_.backends.size());
  for (const auto& entry : config_.backends) known.push_back(entry.first);
  throw UsageError(UnknownName("backend", name, known));
}

const std::vector<ModelInfo>& Planner::Models(Runtime runtime) {
  if (!models_.contains(runtime)) {
    models_[runtime] = ListModels(runtime == Runtime::kNative ? config_.build : BuildSpec());
  }
  return models_[runtime];
}

Build Planner::BuildOf(const std::string& backend, const BuildSpec& build) const {
  return MakeBuild(ResolveProgram(FindBackend(backend), build));
}

void Planner::PlanOnnx(const Request& request, Job& job) {
  Case& subject = job.task.subject;
  const Case question{.model = subject.model,
                      .batch = subject.batch,
                      .seq = subject.seq,
                      .weights = subject.weights,
                      .inputs = subject.inputs,
                      .dims = subject.dims,
                      .ranges = subject.ranges};
  const std::string key = Key(question);
  if (!onnx_files_.contains(key)) onnx_files_[key] = DescribeOnnx(config_.build, question);
  const OnnxInfo& info = onnx_files_[key];
  for (const std::string& backend : {subject.backend, job.task.baseline}) {
    if (backend.starts_with("torch-") && FindBackend(backend).runtime == Runtime::kPython) {
      throw UsageError(backend + " runs built-in models, not ONNX files");
    }
    const bool is_native = !backend.empty() && FindBackend(backend).runtime == Runtime::kNative;
    if (is_native && !info.unsupported.empty()) throw UsageError(info.unsupported);
    // A native worker refuses it again, which fails only this row. No other would know its inputs.
    if (!is_native && !backend.empty() && !info.too_large.empty()) throw UsageError(info.too_large);
  }
  if (subject.seq && !info.subject.seq && !request.from_config) {
    throw UsageError(subject.model +
                     " has no sequence length to set; name a dimension with --dims");
  }
  subject.batch = info.subject.batch;
  subject.seq = info.subject.seq;
  subject.model_hash = info.subject.model_hash;
  subject.feeds = info.subject.feeds;
  job.gflop = info.gflop;
}

// Reports the faults of every ONNX file at once.
void Planner::RequireImportable() {
  std::vector<std::string> faults;
  for (const Request& request : config_.cases) {
    try {
      if (IsOnnxFile(request.task.subject.model)) Plan(request);
    } catch (const UsageError& error) {
      if (std::ranges::count(faults, error.what()) == 0) faults.emplace_back(error.what());
    }
  }
  if (!faults.empty()) throw UsageError(fmt::to_string(fmt::join(faults, "\n")));
}

Job Planner::Plan(const Request& request) {
  Job job;
  job.task = request.task;
  Case& subject = job.task.subject;
  const Backend& backend = FindBackend(subject.backend);
  job.task.baseline = request.against == "none" ? "" : request.against.value_or(backend.baseline);
  job.build = BuildOf(subject.backend, config_.build);
  if (!job.task.baseline.empty()) job.baseline = BuildOf(job.task.baseline, config_.build);
  job.placement = PlanPlacement(topology_, job.task.placement);
  subject.threads = job.placement.threads;

  if (IsOnnxFile(subject.model)) {
    PlanOnnx(request, job);
    return job;
  }
  if (!subject.dims.empty() || !subject.ranges.empty()) {
    throw UsageError("dims and ranges are for ONNX files, not " + subject.model);
  }
  const bool sized_by_inputs = !subject.inputs.empty();
  if (request.from_config && job.task.placement.threads == 1 && !subject.batch &&
      !sized_by_inputs) {
    subject.batch = 1;
  }
  if (backend.runtime == Runtime::kCustom) return job;
  if (IsOwnModel(subject.model)) {
    if (!subject.backend.starts_with("torch-")) {
      throw UsageError(subject.model +
                       " is a PyTorch model, so it needs a backend such as torch-eager");
    }
    if (subject.seq) {
      throw UsageError(subject.model +
                       " makes its own inputs, so seq cannot be set; give it inputs");
    }
    subject.model = LocateOwnModel(
        subject.model, request.from_config ? config_.folder : std::filesystem::current_path());
    return job;
  }

  const ModelInfo& model = FindModel(Models(backend.runtime), subject.model);
  subject.model = model.name;
  if (subject.seq && !model.seq) {
    // A config's list may mix models with and without one.
    if (!request.from_config) throw UsageError(model.name + " has no sequence length to set");
    subject.seq.reset();
  }
  if (sized_by_inputs) return job;
  if (!subject.batch) subject.batch = model.batch;
  if (!subject.seq) subject.seq = model.seq;
  job.gflop = model.gflop * *subject.batch * subject.seq.value_or(1) / model.seq.value_or(1);
  return job;
}

std::vector<Request> Planner::SelectedCases() {
  std::vector<Request> cases;
  for (const Request& request : config_.cases) {
    const Case& subject = request.task.subject;
    const Runtime runtime = FindBackend(subject.backend).runtime;
    // Only built-in models are listed anywhere. Any other name stands for itself.
    const auto select = [&](const std::string& selector) {
      return runtime == Runtime::kCustom || IsOnnxFile(selector) || IsOwnModel(selector)
                 ? std::vector{selector}
                 : SelectModels(Models(runtime), selector);
    };
    std::vector<std::string> names = select(subject.model);
    for (const std::string& selector : request.except) {
      for (const std::string& name : select(selector)) std::erase(names, name);
    }
    if (names.size() > 1 && !subject.name.empty()) {
      throw UsageError(fmt::format("'{}' can name only one model, and '{}' gives {}", subject.name,
                                   subject.model, names.size()));
    }
    for (const std::string& name : names) cases.emplace_back(request).task.subject.model = name;
  }
  if (cases.empty()) throw UsageError("'except' leaves the config no case");
  if (cases.size() > kMaxCases) {
    throw UsageError(fmt::format("the config gives more than {} cases", kMaxCases));
  }
  return cases;
}

Suite Planner::PlanSuite() {
  if (config_.cases.empty()) throw UsageError("the config has no 'cases'");
  RequireImportable();
  Suite suite{config_.suite, {}, {}, config_.file, config_.keep.builds};
  std::map<std::string, Task> planned;
  for (const Request& request : SelectedCases()) {
    Job job = Plan(request);
    const auto [first, is_new] = planned.emplace(Key(job.task.subject), job.task);
    if (is_new) {
      suite.jobs.push_back(std::move(job));
    } else if (first->second.subject.model != job.task.subject.model) {
      throw UsageError(fmt::format("two models have the name '{}'", NameOf(job.task.subject)));
    } else if (first->second.baseline != job.task.baseline ||
               PlanPlacement(topology_, first->second.placement).cpus != job.placement.cpus) {
      throw UsageError(fmt::format(
          "the case '{}' is listed twice, with different CPUs or baselines; a case has one row",
          first->first));
    }
  }
  suite.expected_failures = ExpectedFailures();
  return suite;
}

std::vector<ExpectedFailure> Planner::ExpectedFailures() {
  std::vector<ExpectedFailure> failures = config_.expected_failures;
  for (const Request& request : config_.cases) {
    const Runtime runtime = FindBackend(request.task.subject.backend).runtime;
    if (runtime != Runtime::kCustom && !failures.empty()) Models(runtime);
  }
  for (ExpectedFailure& failure : failures) {
    for (const auto& [runtime, models] : models_) {
      for (const ModelInfo& model : models) {
        if (std::ranges::count(model.aliases, failure.model) > 0) failure.model = model.name;
      }
    }
  }
  return failures;
}

}  // namespace nightbench
