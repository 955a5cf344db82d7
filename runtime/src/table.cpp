#include <wick/internal/table.h>

#include <algorithm>

namespace wick {

TextTable::TextTable(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    alignments_ += heading.front();
    heading.erase(0, 1);
  }
  add(std::move(headings));
}

std::string TextTable::to_string() const {
  std::vector<std::size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += alignments_[i] == '<' ? fmt::format("{:<{}}  ", row[i], widths[i])
                                    : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

std::string with_prefix(double value) {
  std::string_view prefixes = " kMGTP";
  for (; value >= 1000 && prefixes.size() > 1; value /= 1000) prefixes.remove_prefix(1);
  return fmt::format("{:.3f} {}", value, prefixes[0]);
}

std::string with_commas(std::int64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

}  // namespace wick
