#pragma once

#include <fmt/format.h>
#include <wick/export.h>

#include <string>
#include <vector>

namespace wick {

/// Columns of text, each as wide as its widest cell.
class WICK_API TextTable {
 public:
  /// Each heading starts with '<' or '>', for its column's alignment.
  explicit TextTable(std::vector<std::string> headings);

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  std::string to_string() const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

/// "3.628 G".
WICK_API std::string with_prefix(double value);

/// "11,689,512".
WICK_API std::string with_commas(std::int64_t count);

}  // namespace wick
