#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// Text as one cell, which a spreadsheet will not take for a formula. CsvFile reads it back.
std::string CsvText(std::string_view text);

inline constexpr size_t kMaxCsvBytes = size_t{16} << 20;
inline constexpr size_t kMaxCsvCells = 1'000'000;

// A CSV file as a program wrote it, or as a spreadsheet saved it. Every fault is a UsageError that
// names the file and the line.
class CsvFile {
 public:
  struct Record {
    int line = 0;
    std::vector<std::string> cells;  // Trimmed.

    // In a header. Letter case does not count, and a space reads as an underscore.
    std::optional<size_t> Column(std::string_view name) const;
  };

  // The table starts at the first record that `starts` accepts; titles above it and empty columns
  // to its left are dropped. That record also settles whether commas, semicolons or tabs separate
  // the cells.
  CsvFile(const std::filesystem::path& path, const std::function<bool(const Record&)>& starts);

  // Without the blank ones. There are none if no record starts the table.
  const std::vector<Record>& records() const { return records_; }
  const std::string& text() const { return text_; }

  // A finite number, with a decimal point or a decimal comma. `name` says what the cell holds.
  double Number(const Record& record, size_t column, std::string_view name) const;

  [[noreturn]] void Fail(int line, std::string_view problem) const;

 private:
  std::vector<Record> SplitRecords(char separator) const;

  std::string name_;
  std::string text_;
  std::vector<Record> records_;
  char separator_ = ',';
  bool decimal_commas_ = false;
};

}  // namespace nightbench
