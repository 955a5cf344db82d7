#include <cxxabi.h>
#include <wick/nn/module.h>

#include <cstdlib>
#include <ostream>
#include <typeinfo>

namespace wick::nn {
namespace {

void print(Module& module, const std::string& indent, std::string& text) {
  text += module.type_name() + "(" + module.extra_repr();
  const auto children = module.named_children();
  for (const auto& [name, child] : children) {
    text.append("\n  ").append(indent).append(name.empty() ? "" : "(" + name + "): ");
    print(*child, indent + "  ", text);
  }
  text += children.empty() ? ")" : "\n" + indent + ")";
}

}  // namespace

std::string Module::type_name() const {
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> demangled(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                         std::free);
  const std::string name = demangled ? demangled.get() : mangled;
  const std::size_t scope = name.rfind("::", name.find('<'));
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

std::string to_string(const Module& module) {
  std::string text;
  print(const_cast<Module&>(module), "", text);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Module& module) { return stream << to_string(module); }

}  // namespace wick::nn
