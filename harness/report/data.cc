#include "harness/report/data.h"

#include <nlohmann/json.hpp>

#include "harness/records/json.h"
#include "harness/report/geomeans.h"

namespace nightbench {

using nlohmann::json;

json AsJson(const Outcome& outcome) {
  json document = {{"rows", outcome.rows}, {"findings", outcome.findings}};
  for (Metric metric : AllMetrics()) document["geomean"][Name(metric)] = nullptr;
  for (const JudgedGeomean& geomean : GeomeansOf(outcome.rows)) {
    document["geomean"][Name(geomean.metric)] = {{"rows", geomean.rows},
                                                 {"moved", geomean.moved},
                                                 {"old", geomean.old_value},
                                                 {"new", geomean.new_value},
                                                 {"change", geomean.change}};
  }
  if (outcome.night) (document["night"] = *outcome.night).erase("findings");
  return document;
}

json AsJson(const Job& job) {
  Row planned = BlankRow(job.task, Status::kSkipped, "dry run");
  planned.cpus = job.placement.cpus;
  planned.oversubscribed = job.placement.oversubscribed;
  planned.notes = job.placement.notes;
  planned.gflop = job.gflop;
  json row = planned;
  row["placement"] = job.placement;
  return row;
}

json AsJson(const std::vector<Job>& jobs) {
  json document = {{"rows", json::array()}, {"findings", json::array()}};
  for (const Job& job : jobs) document["rows"].push_back(AsJson(job));
  return document;
}

}  // namespace nightbench
