#include "loops.h"

#include <wick/cpu.h>
#include <wick/internal/check.h>

#include <atomic>
#include <cstdlib>

namespace wick::cpu {

namespace baseline {
extern const Variant kVariant;
}
namespace avx2 {
extern const Variant kVariant;
}
namespace avx512 {
extern const Variant kVariant;
}

namespace {

struct Isa {
  std::string_view name;
  const Variant* loops;
};

std::vector<Isa> detect_isas() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  std::vector<Isa> isas{{"baseline", &baseline::kVariant}};
  // Every processor with AVX2 and FMA has F16C too.
  if (__builtin_cpu_supports("avx2") == 0 || __builtin_cpu_supports("fma") == 0) return isas;
  isas.push_back({"avx2", &avx2::kVariant});
  if (__builtin_cpu_supports("avx512f") != 0 && __builtin_cpu_supports("avx512dq") != 0 &&
      __builtin_cpu_supports("avx512bw") != 0 && __builtin_cpu_supports("avx512vl") != 0) {
    isas.push_back({"avx512", &avx512::kVariant});
  }
  return isas;
#elif defined(__aarch64__)
  return {{"neon", &baseline::kVariant}};
#else
  return {{"baseline", &baseline::kVariant}};
#endif
}

const std::vector<Isa>& isas() {
  static const auto* const detected =
      new std::vector(detect_isas());  // never destroyed: static destructors may run ops
  return *detected;
}

const Isa& find_isa(std::string_view source, std::string_view name) {
  std::string known;
  for (const Isa& isa : isas()) {
    if (isa.name == name) return isa;
    known += fmt::format(" {}", isa.name);
  }
  fail("{}: '{}' is not an instruction set that runs here; choose from:{}", source, name, known);
}

constinit std::atomic<const Isa*> chosen{nullptr};

const Isa& current() {
  const Isa* isa = chosen.load(std::memory_order_acquire);
  if (isa != nullptr) return *isa;
  const char* forced = std::getenv("WICK_CPU_ISA");
  chosen.compare_exchange_strong(
      isa, forced != nullptr && *forced != '\0' ? &find_isa("WICK_CPU_ISA", forced) : &isas().back());
  return *chosen;
}

}  // namespace

std::vector<std::string_view> available_isas() {
  std::vector<std::string_view> names;
  for (const Isa& isa : isas()) names.push_back(isa.name);
  return names;
}

std::string_view current_isa() { return current().name; }
void set_isa(std::string_view name) { chosen = &find_isa("set_isa", name); }
const Variant& current_variant() { return *current().loops; }

CopyLoop copy_loop(DType from, DType to) {
  if (to == DType::f32 && from == DType::f16) return current_variant().from_f16;
  if (to == DType::f32 && from == DType::bf16) return current_variant().from_bf16;
  if (from == DType::f32 && to == DType::f16) return current_variant().to_f16;
  if (from == DType::f32 && to == DType::bf16) return current_variant().to_bf16;
  return kPortableLoops.copy[static_cast<int>(from)][static_cast<int>(to)];
}

}  // namespace wick::cpu
