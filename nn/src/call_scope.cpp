#include <wick/dispatch.h>
#include <wick/nn/wrapper.h>

#include <unordered_map>

namespace wick::nn {
namespace {

/// The outermost call names all of its module's descendants.
using Names = std::unordered_map<const Module*, std::string>;

const std::string* known_name(const Module& module) {
  for (const Scope* scope = current_scope(); scope != nullptr; scope = scope->parent.get()) {
    const auto* const names = std::any_cast<Names>(&scope->context);
    if (names != nullptr && names->contains(&module)) return &names->at(&module);
  }
  return nullptr;
}

}  // namespace

Module::CallScope::CallScope(const Module& module) {
  if (!Mode::any_watches_scopes() || (current_scope() != nullptr && current_scope()->owner == &module)) return;
  if (const std::string* const name = known_name(module)) {
    record_.emplace(*name, &module);
    return;
  }
  const std::string root = unwrap_model(module).type_name();
  Names names;
  for (const auto& [path, descendant] : const_cast<Module&>(module).named_modules())
    names[descendant] = path.empty() ? root : std::string(root).append(".").append(path);
  record_.emplace(root, &module, std::move(names));
}

}  // namespace wick::nn
