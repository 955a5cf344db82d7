#include "run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <wick/internal/check.h>

#include <cerrno>

namespace wick::cli {
namespace {

namespace fs = std::filesystem;

fs::path default_folder(bool resumes) {
  const auto numbered = [](int number) {
    return fs::path("runs") / (number <= 1 ? "train" : fmt::format("train{}", number));
  };
  int first_free = 1;
  while (fs::exists(numbered(first_free))) ++first_free;
  return numbered(resumes ? first_free - 1 : first_free);
}

}  // namespace

RunFolder::RunFolder(const std::string& requested, bool resumes)
    : path_(requested.empty() ? default_folder(resumes) : fs::path(requested)) {
  std::error_code error;
  is_new_ = fs::create_directories(path_, error);
  check(!error, "{}: cannot make the folder: {}", path_.string(), error.message());
  const bool has_run = fs::exists(last());
  for (const fs::path& file : {last(), best(), results()}) {
    check((resumes && has_run) || !fs::exists(file), "{}: is from an earlier run; {}choose another --out",
          file.string(), has_run ? "go on with --resume, or " : "");
  }
  // The lock ends with the process, however that ends. Some network file systems have none.
  lock_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    fail("{}: another run is training in this folder", path_.string());
  }
  if (!resumes) return;
  // What a run was writing when it was killed.
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(".wick-") && name.ends_with(".incomplete")) fs::remove(entry.path(), error);
  }
}

RunFolder::~RunFolder() {
  if (is_new_) rmdir(path_.c_str());  // only if the run failed before it wrote anything
  close(lock_);
}

}  // namespace wick::cli
