#include <wick/dispatch.h>
#include <wick/scope.h>

#include "thread_state.h"

namespace wick {

const Scope* current_scope() { return thread_state.scope; }

RecordFunction::RecordFunction(std::string name, const void* owner, std::any context) {
  if (!Mode::any_watches_scopes()) return;
  scope_ = std::make_shared<Scope>();
  scope_->name = std::move(name);
  scope_->parent = shared_scope();
  scope_->owner = owner;
  scope_->context = std::move(context);
  Mode::for_each([&](Mode& mode) { mode.on_scope_start(*scope_); });
  thread_state.scope = scope_.get();
}

RecordFunction::~RecordFunction() {
  if (!scope_) return;
  thread_state.scope = scope_->parent.get();
  Mode::for_each([&](Mode& mode) { mode.on_scope_end(*scope_); });
}

}  // namespace wick
