#pragma once

#include <tuple>

/// The arithmetic of pointwise ops, written once for any number type `V`, scalar or vector. A back end's `V` converts
/// from a literal, has the four operators, and has `max`, `min` (both NaN if either argument is), `abs`, `exp`, `log`,
/// `sqrt` and `tanh` where argument-dependent lookup finds them.
namespace wick::formulas {

template <int Arity, bool Integers>
struct Formula {
  static constexpr int arity = Arity;

  /// Whether the op can give a whole-number result, and so needs an integer form.
  static constexpr bool covers_integers = Integers;
};

template <int Arity>
using Exact = Formula<Arity, true>;

template <int Arity>
using Real = Formula<Arity, false>;

// clang-format off
struct Add : Exact<2> {
  static constexpr const char* name = "add";
  template <class V> static V apply(V a, V b) { return a + b; }
};
struct Sub : Exact<2> {
  static constexpr const char* name = "sub";
  template <class V> static V apply(V a, V b) { return a - b; }
};
struct Mul : Exact<2> {
  static constexpr const char* name = "mul";
  template <class V> static V apply(V a, V b) { return a * b; }
};
struct Div : Real<2> {
  static constexpr const char* name = "div";
  template <class V> static V apply(V a, V b) { return a / b; }
};
struct Maximum : Exact<2> {
  static constexpr const char* name = "maximum";
  template <class V> static V apply(V a, V b) { return max(a, b); }
};
struct Minimum : Exact<2> {
  static constexpr const char* name = "minimum";
  template <class V> static V apply(V a, V b) { return min(a, b); }
};
struct Addcmul : Exact<3> {
  static constexpr const char* name = "addcmul";
  template <class V> static V apply(V a, V b, V c) { return a + b * c; }
};
struct Neg : Exact<1> {
  static constexpr const char* name = "neg";
  template <class V> static V apply(V x) { return -x; }
};
struct Abs : Exact<1> {
  static constexpr const char* name = "abs";
  template <class V> static V apply(V x) { return abs(x); }
};
struct Exp : Real<1> {
  static constexpr const char* name = "exp";
  template <class V> static V apply(V x) { return exp(x); }
};
struct Log : Real<1> {
  static constexpr const char* name = "log";
  template <class V> static V apply(V x) { return log(x); }
};
struct Sqrt : Real<1> {
  static constexpr const char* name = "sqrt";
  template <class V> static V apply(V x) { return sqrt(x); }
};
struct Rsqrt : Real<1> {
  static constexpr const char* name = "rsqrt";
  template <class V> static V apply(V x) { return V(1) / sqrt(x); }
};
struct Tanh : Real<1> {
  static constexpr const char* name = "tanh";
  template <class V> static V apply(V x) { return tanh(x); }
};
struct Sigmoid : Real<1> {
  static constexpr const char* name = "sigmoid";
  template <class V> static V apply(V x) { return V(1) / (V(1) + exp(-x)); }
};
struct Relu : Exact<1> {
  static constexpr const char* name = "relu";
  template <class V> static V apply(V x) { return max(x, V(0)); }
};
struct Silu : Real<1> {
  static constexpr const char* name = "silu";
  template <class V> static V apply(V x) { return x / (V(1) + exp(-x)); }
};
// clang-format on

/// Back ends make a kernel of each, under its name.
using All = std::tuple<Add, Sub, Mul, Div, Maximum, Minimum, Addcmul, Neg, Abs, Exp, Log, Sqrt, Rsqrt, Tanh, Sigmoid,
                       Relu, Silu>;

inline constexpr int kCount = std::tuple_size_v<All>;
inline constexpr int kMaxArity = 3;

template <int Index>
using At = std::tuple_element_t<Index, All>;

}  // namespace wick::formulas
