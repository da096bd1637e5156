#include "harness/report/terminal/table.h"

#include <fmt/format.h>

#include <algorithm>

namespace nightbench {

std::string Table::Format() const {
  std::vector<std::string> text(lines_.size());
  for (size_t column = 0; column < lines_[0].size(); ++column) {
    const bool right = lines_[0][column].starts_with('>');
    const auto cell = [&](size_t line) {
      return Printable(lines_[line].at(column).substr(line == 0 && right));
    };
    size_t width = 0;
    for (size_t line = 1; line < lines_.size(); ++line) width = std::max(width, cell(line).size());
    if (width == 0) continue;
    width = std::max(width, cell(0).size());
    for (size_t line = 0; line < lines_.size(); ++line) {
      text[line] += right ? fmt::format("{:>{}}  ", cell(line), width)
                          : fmt::format("{:<{}}  ", cell(line), width);
    }
  }
  std::string table;
  for (const std::string& line : text)
    table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return table;
}

std::string Printable(std::string_view text, std::string_view indent) {
  std::string printable;
  for (const unsigned char c : text) {
    printable += (c < ' ' && c != '\n') || c == 0x7f ? ' ' : static_cast<char>(c);
    if (c == '\n') printable += indent;
  }
  return printable;
}

}  // namespace nightbench
