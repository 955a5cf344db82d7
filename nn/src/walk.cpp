#include "walk.h"

#include <wick/internal/check.h>

#include <algorithm>
#include <vector>

namespace wick::nn {
namespace {

class Walker final : public Members {
 public:
  Walker(ModuleVisitor visit_module, TensorVisitor visit_tensor)
      : visit_module_(std::move(visit_module)), visit_tensor_(std::move(visit_tensor)) {}

  void enter(Module& module) {
    check(std::find(ancestors_.begin(), ancestors_.end(), &module) == ancestors_.end(),
          "the module at '{}' contains itself", path_);
    ancestors_.push_back(&module);
    if (visit_module_) visit_module_(path_, module);
    module.members(*this);
    ancestors_.pop_back();
  }

 private:
  void descend(std::string_view name) { path_.append(path_.empty() || name.empty() ? "" : ".").append(name); }

  void on_tensor(std::string_view name, Tensor& tensor, Role role) override {
    if (!visit_tensor_) return;
    const std::size_t length = path_.size();
    descend(name);
    visit_tensor_(path_, tensor, role);
    path_.resize(length);
  }

  std::shared_ptr<Module> on_child(std::string_view name, Module& module, bool /*is_pointer*/) override {
    const std::size_t length = path_.size();
    descend(name);
    enter(module);
    path_.resize(length);
    return nullptr;
  }

  ModuleVisitor visit_module_;
  TensorVisitor visit_tensor_;
  std::string path_;
  std::vector<const Module*> ancestors_;
};

}  // namespace

void for_each_module(Module& root, const ModuleVisitor& visit) { Walker(visit, nullptr).enter(root); }

void for_each_tensor(const Module& root, const TensorVisitor& visit) {
  // `members` is not const, so that one definition also serves the visitors that replace members.
  Walker(nullptr, visit).enter(const_cast<Module&>(root));
}

}  // namespace wick::nn
