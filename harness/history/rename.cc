#include "harness/base/text.h"
#include "harness/history/query.h"

namespace nightbench {

void History::RenameCase(const std::string& suite, const std::string& old_key, const Case& now) {
  const std::string key = Key(now);
  const auto rename = [&](Finding& finding) {
    for (Item& item : finding.items) {
      if (item.key != old_key) continue;
      item.key = key;
      item.model = NameOf(now);
      finding.summary = Replace(finding.summary, old_key, key);
    }
  };
  // The key as it stands in JSON, for a quick search.
  const std::string quoted = Dump(old_key);
  constexpr std::string_view kOfCase =
      "key = ?1 AND night IN (SELECT number FROM nights WHERE suite = ?2)";

  Query rows(*this, fmt::format("SELECT data, night FROM rows WHERE {}", kOfCase), old_key, suite);
  std::vector<std::pair<long, Row>> renamed;
  while (rows.Next()) renamed.emplace_back(rows[1].getInt64(), rows.Get<Row>());
  Query(*this, fmt::format("DELETE FROM rows WHERE {}", kOfCase), old_key, suite).Run();
  for (auto& [number, row] : renamed) {
    row.key = key;
    for (Case* subject : {&row.task.subject, &row.executed}) {
      subject->name = NameOf(now);
      subject->weights_name = now.weights_name.empty() ? now.weights : now.weights_name;
      subject->inputs_name = now.inputs_name.empty() ? now.inputs : now.inputs_name;
    }
    Night night;
    night.number = number;
    Save(night, row);
  }
  Query(*this, fmt::format("UPDATE OR IGNORE pairs SET key = ?3 WHERE {}", kOfCase), old_key, suite,
        key)
      .Run();
  for (Finding& finding :
       Query(*this,
             "SELECT findings.data FROM findings JOIN nights ON id = findings.data ->> '$.opened' "
             "WHERE suite = ? AND instr(findings.data, ?)",
             suite, quoted)
           .All<Finding>()) {
    rename(finding);
    Save(finding);
  }
  for (Night& night :
       Query(*this, "SELECT data FROM nights WHERE suite = ? AND instr(data, ?)", suite, quoted)
           .All<Night>()) {
    for (Finding& finding : night.findings) rename(finding);
    Save(night);
  }
}

}  // namespace nightbench
