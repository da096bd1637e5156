#include "harness/base/csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

constexpr std::string_view kFormulaStarts = "=+-@\t\r";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

size_t LeadingBlanks(const CsvFile::Record& record) {
  return std::ranges::find_if_not(record.cells, &std::string::empty) - record.cells.begin();
}

CsvFile::Record WithoutFirst(size_t count, CsvFile::Record record) {
  record.cells.erase(record.cells.begin(), record.cells.begin() + count);
  return record;
}

// "1,234" and "1.234" are each a thousand in some countries.
bool MayBeThousands(std::string_view number, char mark) {
  const size_t at = number.find(mark);
  return at >= 1 && at <= 3 && number.size() == at + 4 && number[0] != '0';
}

bool HasDecimalComma(std::string cell) {
  if (MayBeThousands(cell, ',') || cell.find(',') == std::string::npos) return false;
  std::ranges::replace(cell, ',', '.');
  return ParseNumber<double>(cell).has_value();
}

}  // namespace

std::string CsvText(std::string_view text) {
  std::string cell = text.find_first_of(kFormulaStarts) == 0 ? "'" : "";
  for (char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\t\"\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

std::optional<size_t> CsvFile::Record::Column(std::string_view name) const {
  const auto found = std::ranges::find(cells, name, [](std::string cell) {
    std::ranges::replace(cell, ' ', '_');
    return Lowercase(cell);
  });
  return found == cells.end() ? std::nullopt : std::optional(found - cells.begin());
}

// A line's number is negative if the text ended inside its quotes.
std::vector<CsvFile::Record> CsvFile::SplitRecords(char separator) const {
  const std::string_view text = text_;
  std::vector<Record> records;
  Record record{1, {""}};
  size_t cells = 0;
  int line = 1;
  bool quoted = false;
  bool blank = true;  // The cell holds only white space so far.
  const auto end_record = [&] {
    for (std::string& cell : record.cells) {
      cell = std::string(Trim(cell));
      if (cell.starts_with('\'') && cell.find_first_of(kFormulaStarts) == 1) cell.erase(0, 1);
    }
    if (LeadingBlanks(record) < record.cells.size()) {
      cells += record.cells.size();
      records.push_back(record);
    }
    record.line = line;
    record.cells.assign(1, "");
  };
  for (size_t at = 0; at < text.size(); ++at) {
    if (cells + record.cells.size() > kMaxCsvCells) {
      Fail(line, fmt::format("the file has more than {} cells", kMaxCsvCells));
    }
    const std::string_view rest = text.substr(at);
    const char letter = rest[0];
    if (rest.starts_with("\r\n")) continue;
    const bool line_break = letter == '\n' || letter == '\r';
    line += line_break;
    std::string& cell = record.cells.back();
    blank |= cell.empty();
    if (quoted && rest.starts_with("\"\"")) {
      cell += text[++at];
      blank = false;
    } else if (letter == '"' && (quoted || blank)) {
      quoted = !quoted;
    } else if (rest.starts_with(kNoBreakSpace)) {
      cell += ' ';
      ++at;
    } else if (!quoted && letter == separator) {
      record.cells.emplace_back();
    } else if (!quoted && line_break) {
      end_record();
    } else {
      cell += letter;
      blank &= letter == ' ' || letter == '\t';
    }
  }
  if (quoted) record = {-record.line, {"\""}};
  end_record();
  return records;
}

CsvFile::CsvFile(const std::filesystem::path& path,
                 const std::function<bool(const Record&)>& starts)
    : name_(path), text_(ReadFile(path, kMaxCsvBytes)) {
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  if (Trim(text_).empty()) throw UsageError(name_ + " is empty");
  if (text_.find('\0') != std::string::npos) {
    throw UsageError(name_ + " is UTF-16, a workbook or damaged; save it as CSV in UTF-8");
  }
  for (char separator : {';', '\t', ','}) {
    std::vector<Record> records = SplitRecords(separator);
    const auto first = std::ranges::find_if(records, [&](const Record& record) {
      return starts(WithoutFirst(LeadingBlanks(record), record));
    });
    records.erase(records.begin(), first);
    if (records.size() <= records_.size()) continue;
    records_ = std::move(records);
    separator_ = separator;
  }
  size_t margin = kMaxCsvCells;
  for (const Record& record : records_) {
    margin = std::min(margin, LeadingBlanks(record));
    if (record.line < 0) Fail(-record.line, "a quote never ends; is the file truncated?");
    decimal_commas_ |= std::ranges::any_of(record.cells, HasDecimalComma);
  }
  for (Record& record : records_) record = WithoutFirst(margin, std::move(record));
}

double CsvFile::Number(const Record& record, size_t column, std::string_view name) const {
  const std::string& cell = record.cells.at(column);
  if (decimal_commas_ ? MayBeThousands(cell, '.')
                      : separator_ != ';' && MayBeThousands(cell, ',')) {
    Fail(record.line, fmt::format("{} '{}' may be a fraction or thousands; save the file without "
                                  "thousands separators",
                                  name, cell));
  }
  std::string spelt = cell;
  std::ranges::replace(spelt, ',', '.');
  const auto number = ParseNumber<double>(spelt);
  if (!number || !std::isfinite(*number)) {
    Fail(record.line, fmt::format("{} is '{}', not a plain finite number", name, cell));
  }
  return *number;
}

void CsvFile::Fail(int line, std::string_view problem) const {
  throw UsageError(fmt::format("{}, line {}: {:.300}", name_, line, problem));
}

}  // namespace nightbench
