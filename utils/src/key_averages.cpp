#include <wick/benchmark.h>
#include <wick/internal/table.h>
#include <wick/profiler.h>

#include <algorithm>
#include <unordered_map>

namespace wick {
namespace {

void add_to(ProfileCosts& sum, const ProfileCosts& costs) {
  sum.calls += costs.calls;
  sum.seconds += costs.seconds;
  sum.self_seconds += costs.self_seconds;
  sum.flops += costs.flops;
  sum.bytes += costs.bytes;
  sum.transferred_bytes += costs.transferred_bytes;
}

std::string key_of(const ProfileEvent& event, GroupBy grouping) {
  if (grouping == GroupBy::scope) return event.scope.empty() ? "(outside all modules)" : event.scope;
  std::string key = event.algorithm.empty() ? event.name : fmt::format("{} ({})", event.name, event.algorithm);
  for (std::size_t i = 0; grouping == GroupBy::op_and_shapes && i < event.input_shapes.size(); ++i)
    key.append(" ").append(to_string(event.input_shapes[i]));
  return key;
}

double rank_of(const ProfileCosts& costs, SortBy order) {
  switch (order) {
    case SortBy::self_time:
      return costs.self_seconds;
    case SortBy::total_time:
      return costs.seconds;
    case SortBy::calls:
      return static_cast<double>(costs.calls);
    case SortBy::flops:
      return costs.flops;
    case SortBy::memory:
      return static_cast<double>(costs.bytes);
    default:
      return 0;
  }
}

}  // namespace

KeyAverages Profiler::key_averages(GroupBy grouping) const {
  KeyAverages averages;
  std::unordered_map<std::string, std::size_t> positions;
  for (const ProfileEvent& event : events()) {
    if (event.kind == ProfileEvent::Kind::module) continue;
    const auto [position, is_new] = positions.emplace(key_of(event, grouping), averages.rows.size());
    if (is_new) averages.rows.push_back({{}, position->first});
    ProfileCosts costs = event.costs;
    if (grouping == GroupBy::scope) costs.seconds = costs.self_seconds;  // an op's parts are in the same row
    add_to(averages.rows[position->second], costs);
  }
  return averages;
}

ProfileCosts KeyAverages::total() const {
  ProfileCosts sum;
  for (const Row& row : rows) add_to(sum, row);
  sum.seconds = sum.self_seconds;
  return sum;
}

std::vector<KeyAverages::Row> KeyAverages::sorted(SortBy order) const {
  std::vector<Row> result = rows;
  std::stable_sort(result.begin(), result.end(),
                   [&](const Row& a, const Row& b) { return rank_of(a, order) > rank_of(b, order); });
  return result;
}

std::string KeyAverages::table(const TableOptions& options) const {
  const Row all{total(), "total"};
  std::vector<std::string> headings{"<name", ">calls", ">self", ">share", ">total", ">FLOP", ">FLOP/s", ">memory"};
  if (options.peak_flops > 0) headings.emplace_back(">of peak");
  if (all.transferred_bytes > 0) headings.emplace_back(">transferred");
  TextTable table(headings);
  std::vector<Row> shown = sorted(options.sort_by);
  shown.resize(std::min(shown.size(), options.row_limit));
  shown.push_back(all);
  const auto unless_zero = [](double value, const char* unit) { return value > 0 ? with_prefix(value) + unit : ""; };
  for (const Row& row : shown) {
    const double rate = row.self_seconds > 0 ? row.flops / row.self_seconds : 0;
    std::vector cells{row.key,
                      std::to_string(row.calls),
                      format_time(Seconds(row.self_seconds)),
                      fmt::format("{:.1f}%", all.self_seconds > 0 ? 100 * row.self_seconds / all.self_seconds : 0),
                      format_time(Seconds(row.seconds)),
                      unless_zero(row.flops, ""),
                      unless_zero(rate, ""),
                      unless_zero(static_cast<double>(row.bytes), "B")};
    if (options.peak_flops > 0)
      cells.push_back(rate > 0 ? fmt::format("{:.0f}%", 100 * rate / options.peak_flops) : "");
    if (all.transferred_bytes > 0) cells.push_back(unless_zero(static_cast<double>(row.transferred_bytes), "B"));
    table.add(std::move(cells));
  }
  return table.to_string();
}

}  // namespace wick
