#include "loops.h"

#include <wick/cpu.h>
#include <wick/internal/check.h>

#include <algorithm>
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
namespace avx512bf16 {
extern const PairLoops kPairLoops;
}

namespace {

struct Isa {
  std::string_view name;
  const Variant* loops;
  const PairLoops* pairs = nullptr;
  bool is_preferred = true;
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
    // Intel's cores issue the dot product at half the rate of an f32 product or less, so they gain nothing by it.
    if (__builtin_cpu_supports("avx512bf16") != 0 && __builtin_cpu_supports("avx512vnni") != 0)
      isas.push_back({"avx512bf16", &avx512::kVariant, &avx512bf16::kPairLoops, __builtin_cpu_is("amd") != 0});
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
      isa, forced != nullptr && *forced != '\0'
               ? &find_isa("WICK_CPU_ISA", forced)
               : &*std::find_if(isas().rbegin(), isas().rend(), [](const Isa& one) { return one.is_preferred; }));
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
const PairLoops* pair_loops() { return current().pairs; }

CopyLoop copy_loop(DType from, DType to) {
  return current_variant().copy.between[static_cast<int>(from)][static_cast<int>(to)];
}

}  // namespace wick::cpu
