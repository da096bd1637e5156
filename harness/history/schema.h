#pragma once

#include <span>
#include <string_view>

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace nightbench {

inline constexpr int kApplicationId = 0x4e424e43;  // "NBNC"

// Entry N is the SQL that takes a history from version N to N + 1.
std::span<const std::string_view> Migrations();

// Defines the SQL functions that those call.
void AddMigrationFunctions(SQLite::Database& database);

}  // namespace nightbench
