#pragma once

#include <filesystem>
#include <string>

namespace wick::cli {

/// Where a training run keeps its files. No other run can use the folder while this lives.
class RunFolder {
 public:
  /// With no `requested` folder, takes the first free one of runs/train, runs/train2..., or to resume the last in use.
  /// A new run refuses a folder that holds another.
  RunFolder(const std::string& requested, bool resumes);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path last() const { return path_ / "last.safetensors"; }
  std::filesystem::path best() const { return path_ / "best.safetensors"; }
  std::filesystem::path results() const { return path_ / "results.csv"; }

 private:
  std::filesystem::path path_;
  bool is_new_ = false;
  int lock_ = -1;
};

}  // namespace wick::cli
