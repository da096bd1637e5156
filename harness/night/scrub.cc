#include "harness/night/scrub.h"

#include <fmt/format.h>
#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/night/results.h"
#include "harness/process/secrets.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class Scrubber {
 public:
  explicit Scrubber(const Config& config)
      : config_(config), history_(config.results, History::Access::kWrite) {}

  // The builds go late, since a run that is cut short finds the values again only there.
  std::set<std::string> Run() {
    FindValues();
    secrets_.emplace(values_);
    for (const std::string& id : history_.NightIds()) Scrub(history_.FindNight(id).value());
    history_.Atomically([&] { ScrubFindings(); });
    for (const fs::path& folder : {config_.results, config_.results / "source/trees"})
      ScrubLogs(folder);
    history_.Atomically([&] { MoveValues(); });
    history_.Compact();
    history_.ForEachNight([&](const Night& night) {
      if (night.finished > 0 && fs::exists(NightFileIn(config_.results, night.id)))
        PublishNight(config_.results, history_, {night, history_.Rows(night), night.findings});
    });
    PublishIndex(config_.results, history_);
    return names_;
  }

 private:
  void FindValues() {
    std::set<std::string> seen;
    for (const std::string& id : history_.BuildIds()) {
      Build build = history_.FindBuild(id).value();
      if (build.format == 1) SplitOffSecrets(build.program, config_.build.public_names);
      for (const auto& [name, value] : build.program.secrets) {
        builds_.insert(id);
        // A variable may have had several values.
        const bool is_first = names_.insert(name).second;
        if (seen.insert(value).second)
          values_[is_first ? name : fmt::format("{}_{}", name, seen.size())] = value;
      }
    }
  }

  void ScrubFindings() {
    for (const State state :
         {State::kOpen, State::kAccepted, State::kFixed, State::kSuperseded, State::kNote}) {
      for (Finding finding : history_.Findings(state)) {
        finding = Masked(finding);
        history_.Save(finding);
        if (fs::exists(AcceptanceIn(config_.results, finding.id)))
          StoreAcceptance(config_.results, finding);
      }
    }
  }

  // Only where a program's own words may be. Elsewhere a value such as "pass" is ours.
  void Mask(json& value, bool is_free_text) const {
    static const std::set<std::string> kFreeText = {
        "reason", "notes", "differences", "summary",  "versions", "operators",
        "checks", "note",  "skipped",     "culprits", "good",     "bad"};
    if (value.is_string() && is_free_text)
      value = secrets_->Masked(value.get_ref<const std::string&>());
    if (!value.is_structured()) return;
    for (const auto& [key, entry] : value.items()) {
      const bool is_ours = key == "effect";
      Mask(entry, !is_ours && (is_free_text || kFreeText.contains(key)));
    }
  }

  template <typename Record>
  Record Masked(const Record& record) const {
    json fields = record;
    Mask(fields, false);
    return fields;
  }

  void Scrub(const Night& stored) {
    history_.Atomically([&] {
      Night night = Masked(stored);
      history_.Save(night);
      for (const Row& row : history_.Rows(stored)) history_.Save(stored, Masked(row));
    });
    ScrubLogs(WorkerLogsIn(config_.results, stored));
  }

  void ScrubLogs(const fs::path& folder) const {
    std::error_code none;
    const std::vector<fs::path> files(fs::directory_iterator(folder, none), {});
    for (const fs::path& file : files) {
      const bool is_ours = folder != config_.results || file.stem().stem() == "nightbench";
      if (!is_ours || file.extension() != ".log" || !fs::is_regular_file(file)) continue;
      const std::string text = ReadFile(file, std::numeric_limits<size_t>::max());
      if (const std::string masked = secrets_->Masked(text); masked != text)
        WriteFileAtomically(file, masked);
    }
  }

  void MoveValues() {
    Snapshots snapshots(config_.keep.snapshots, config_.results);
    const Archive archive = ArchiveIn(config_.results);
    for (const std::string& id : builds_) {
      Build build = history_.FindBuild(id).value();
      SplitOffSecrets(build.program, config_.build.public_names);
      for (const auto& [name, value] : build.program.secrets) build.program.secret_labels[name];
      snapshots.KeepRecord(build);
      history_.Overwrite(Masked(build));
      if (archive.HasRecord(id)) archive.StoreRecord(Masked(build));
    }
    history_.ForgetInspections(builds_);
  }

  const Config& config_;
  History history_;
  std::set<std::string> builds_, names_;
  Environment values_;
  std::optional<Secrets> secrets_;
};

}  // namespace

std::set<std::string> ScrubResults(const Config& config) { return Scrubber(config).Run(); }

}  // namespace nightbench
