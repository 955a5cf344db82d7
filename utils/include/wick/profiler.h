#pragma once

#include <wick/flop_counter.h>

#include <filesystem>
#include <string>
#include <vector>

namespace wick {

/// What one event, or a group of them, took. Only `seconds` includes the events within.
struct ProfileCosts {
  std::int64_t calls = 0;
  double seconds = 0;
  double self_seconds = 0;
  double flops = 0;
  std::int64_t bytes = 0;              ///< of new results
  std::int64_t transferred_bytes = 0;  ///< from one device to another
};

struct ProfileEvent {
  /// An op, a step of a compiled plan, the call of a module, or a `RecordFunction`.
  enum class Kind { op, step, module, label };

  Kind kind = Kind::op;
  std::string name;
  std::string scope{};      ///< the innermost module or label around it
  std::string algorithm{};  ///< of a step
  std::vector<Shape> input_shapes{};
  Device device{};
  double start = 0;  ///< seconds after the profiler's own
  ProfileCosts costs{};
};

enum class GroupBy { op, op_and_shapes, scope };
enum class SortBy { self_time, total_time, calls, flops, memory, first_use };

struct WICK_API KeyAverages {
  struct Row : ProfileCosts {
    std::string key;
  };

  struct TableOptions {
    SortBy sort_by = SortBy::self_time;
    std::size_t row_limit = 100;

    /// If not 0, a column shows each row's share of this rate.
    double peak_flops = 0;
  };

  ProfileCosts total() const;
  std::vector<Row> sorted(SortBy order) const;
  std::string table(const TableOptions& options) const;
  std::string table() const { return table({}); }

  std::vector<Row> rows;
};

/// Records what this thread runs while it lives: each op but views, forward and backward, and each step of a compiled
/// model. It waits for the device after each, so that the times are their own.
class WICK_API Profiler : public Mode {
 public:
  Profiler();

  /// In the order of their starts. One that is still open counts until now.
  std::vector<ProfileEvent> events() const;
  KeyAverages key_averages(GroupBy grouping = GroupBy::op) const;

  /// For chrome://tracing and Perfetto.
  void export_chrome_trace(const std::filesystem::path& path) const;

 protected:
  OpOutputs handle(const OpCall& call) override;
  void on_scope_start(const Scope& scope) override;
  void on_scope_end(const Scope& scope) noexcept override;
  void on_replay(const Plan& plan, std::span<const double> seconds) override;

 private:
  std::size_t open(ProfileEvent event);
  void close(double end) noexcept;
  double now(Device device = Device::cpu()) const;

  FlopFormulas formulas_;
  double origin_;
  std::vector<ProfileEvent> events_;
  std::vector<std::size_t> open_;  ///< the events that have not ended, outermost first
};

/// The best rate of a large matrix product on a device, with the current threads. It takes a moment to measure.
WICK_API double measure_peak_flops(Device device, DType dtype = DType::f32);

}  // namespace wick
