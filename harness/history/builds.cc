// Builds in the history. One may name ten thousand paths, nearly all of them as the build of the
// next row or night does, so long lists are cut into pieces that are stored once.

#include "harness/base/hash.h"
#include "harness/history/query.h"

namespace nightbench {
namespace {

using nlohmann::json;

constexpr std::array kLists = {"files", "paths"};
constexpr size_t kLongestInline = 200;

// The cuts depend on the paths alone, so a change in one piece leaves the others as they were.
std::vector<std::string> Pieces(const json& list) {
  std::vector<std::string> pieces;
  json piece;
  for (const auto& [path, value] : list.items()) {
    piece[path] = value;
    const std::string hash = HashText(path);
    if (hash.starts_with('0') && hash[1] < '2') pieces.push_back(Dump(std::exchange(piece, {})));
  }
  if (!piece.is_null()) pieces.push_back(Dump(piece));
  return pieces;
}

}  // namespace

void History::Save(const Build& build) {
  if (Query(*this, "SELECT count(*) FROM builds WHERE id = ?", build.id).Number() > 0) return;
  json record = build;
  json pieces = json::object();
  for (const char* list : kLists) {
    if (record[list].size() <= kLongestInline) continue;
    for (std::string& piece : Pieces(record[list])) {
      const std::string id = record["pieces"][list].emplace_back(HashText(piece));
      pieces[id] = std::move(piece);
    }
    record.erase(list);
  }
  if (!pieces.empty()) {
    Query(*this, "INSERT OR IGNORE INTO path_lists SELECT key, value FROM json_each(?)",
          Dump(pieces))
        .Run();
  }
  Query(*this, "INSERT OR IGNORE INTO builds VALUES (?, ?)", build.id, Dump(record)).Run();
}

void History::Overwrite(const Build& build) {
  Query(*this, "DELETE FROM builds WHERE id = ?", build.id).Run();
  Save(build);
}

std::optional<Build> History::FindBuild(const std::string& id) const {
  auto record = Query(*this, "SELECT data FROM builds WHERE id = ?", id).One<json>();
  if (!record) return std::nullopt;
  for (const char* list : kLists) {
    Query pieces(*this, "SELECT data FROM path_lists WHERE id IN (SELECT value FROM json_each(?))",
                 Dump((*record)["pieces"][list]));
    while (pieces.Next()) (*record)[list].update(pieces.Get<json>());
  }
  return Explained(database_->getFilename(), [&] { return record->get<Build>(); });
}

}  // namespace nightbench
