#pragma once

#include <wick/export.h>

#include <any>
#include <memory>
#include <string>

namespace wick {

/// A named stretch of a thread's work, such as one call of a module. A backward pass goes through the scopes of its
/// forward pass.
struct Scope : std::enable_shared_from_this<Scope> {
  std::string name;
  std::shared_ptr<const Scope> parent;

  /// The module that was called, if any. It only tells modules apart, and may be gone.
  const void* owner = nullptr;

  /// For the owner, and the scopes within.
  std::any context;
};

/// This thread's innermost scope; null if there is none.
WICK_API const Scope* current_scope();

/// Labels what happens while it lives, for the profiler. It does nothing unless a `Mode` watches scopes.
class WICK_API RecordFunction {
 public:
  explicit RecordFunction(std::string name, const void* owner = nullptr, std::any context = {});
  ~RecordFunction();
  RecordFunction(const RecordFunction&) = delete;
  RecordFunction& operator=(const RecordFunction&) = delete;

 private:
  std::shared_ptr<Scope> scope_;
};

}  // namespace wick
