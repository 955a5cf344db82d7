#include <wick/internal/check.h>
#include <wick/ops/matmul.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/reduction.h>

#include <algorithm>
#include <cctype>
#include <string>

namespace wick {
namespace {

/// The labels of the dimensions under "...", of which a term takes as many as it needs from the end.
constexpr std::string_view kUnnamed = "!#$%&()*+:;<";

/// A tensor with a label for each dimension.
struct Term {
  std::string labels;
  Tensor tensor;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  std::int64_t size(char label) const { return tensor.shape()[labels.find(label)]; }

  Tensor in_order(const std::string& order) const {
    Shape dims;
    for (const char label : order) dims.push_back(static_cast<std::int64_t>(labels.find(label)));
    return tensor.permute(dims);
  }

  /// Sums over the dimensions whose labels are not `needed`.
  void keep_only(const std::string& needed) {
    Dims dims;
    for (std::size_t d = 0; d < labels.size(); ++d) {
      if (needed.find(labels[d]) == std::string::npos) dims.push_back(static_cast<std::int64_t>(d));
    }
    if (!dims.empty()) tensor = sum(tensor, dims);
    std::erase_if(labels, [&](char label) { return needed.find(label) == std::string::npos; });
  }

  void take_diagonals() {
    for (std::size_t d = 0; d < labels.size();) {
      const std::size_t twin = labels.find(labels[d], d + 1);
      if (twin == std::string::npos) {
        ++d;
        continue;
      }
      const char label = labels[d];
      check(tensor.shape()[d] == tensor.shape()[twin], "einsum: '{}' repeats over sizes {} and {}", label,
            tensor.shape()[d], tensor.shape()[twin]);
      tensor = tensor.diagonal(0, static_cast<std::int64_t>(d), static_cast<std::int64_t>(twin));
      labels.erase(twin, 1).erase(d, 1).push_back(label);
    }
  }
};

/// `text` with its "..." replaced by `unnamed` labels.
std::string spell_out(std::string text, std::size_t unnamed) {
  const std::size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  check(std::all_of(text.begin(), text.end(), [](unsigned char c) { return std::isalpha(c) != 0; }),
        "einsum: a term may hold letters and one '...', unlike '{:.60}'", text);
  return dots == std::string::npos ? text : text.insert(dots, kUnnamed.substr(kUnnamed.size() - unnamed));
}

/// Multiplies two terms, and sums over the labels that both have and that are not `needed`.
Term contract(Term a, Term b, const std::string& needed) {
  // A dimension of one element that broadcasts is the same as none.
  for (const char label : std::string(a.labels)) {
    if (!b.has(label) || a.size(label) == b.size(label)) continue;
    Term& single = a.size(label) == 1 ? a : b;
    check(single.size(label) == 1, "einsum: '{}' stands for both {} and {} elements",
          std::isalpha(label) != 0 ? std::string(1, label) : "...", a.size(label), b.size(label));
    single.tensor = single.tensor.squeeze(static_cast<std::int64_t>(single.labels.find(label)));
    std::erase(single.labels, label);
  }
  a.keep_only(needed + b.labels);
  b.keep_only(needed + a.labels);

  struct Group {
    std::string labels;
    std::int64_t size = 1;
  } batch, rows, depth, columns;
  const auto join = [](Group& group, const Term& term, char label) {
    group.labels += label;
    group.size *= term.size(label);
  };
  for (const char label : a.labels)
    join(!b.has(label) ? rows : needed.find(label) != std::string::npos ? batch : depth, a, label);
  for (const char label : b.labels) {
    if (!a.has(label)) join(columns, b, label);
  }
  const Tensor left =
      a.in_order(batch.labels + rows.labels + depth.labels).reshape({batch.size, rows.size, depth.size});
  const Tensor right =
      b.in_order(batch.labels + depth.labels + columns.labels).reshape({batch.size, depth.size, columns.size});
  Term product{batch.labels + rows.labels + columns.labels, depth.size == 1 ? left * right : bmm(left, right)};
  Shape shape;
  for (const char label : product.labels) shape.push_back((a.has(label) ? a : b).size(label));
  product.tensor = product.tensor.reshape(shape);
  return product;
}

std::vector<Term> read_terms(const std::string& inputs, const std::vector<Tensor>& operands) {
  const auto count = static_cast<std::size_t>(std::count(inputs.begin(), inputs.end(), ',')) + 1;
  check(count == operands.size(), "einsum: the equation has {} terms, but there are {} operands", count,
        operands.size());
  std::vector<Term> terms;
  std::size_t start = 0;
  for (const Tensor& operand : operands) {
    const std::string text = inputs.substr(start, inputs.find(',', start) - start);
    start += text.size() + 1;
    const std::size_t rank = operand.shape().size();
    terms.push_back({spell_out(text, rank - std::min(rank, spell_out(text, 0).size())), operand});
    check(terms.back().labels.size() == rank, "einsum: the term '{:.60}' does not fit shape {}", text, operand.shape());
  }
  return terms;
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::vector<Term> terms = read_terms(text.substr(0, arrow), operands);
  std::string all;
  for (const Term& term : terms) all += term.labels;
  std::sort(all.begin(), all.end());
  const auto uses = [](const std::string& labels, char label) {
    return std::count(labels.begin(), labels.end(), label);
  };

  // Without an arrow, the result has the letters that stand once, in alphabetical order.
  std::string result = arrow == std::string::npos ? "..." : text.substr(arrow + 2);
  for (const char label : all) {
    if (arrow == std::string::npos && std::isalpha(label) != 0 && uses(all, label) == 1) result += label;
  }
  result = spell_out(result,
                     std::count_if(kUnnamed.begin(), kUnnamed.end(), [&](char label) { return uses(all, label) > 0; }));
  for (const char label : result) {
    check(uses(result, label) == 1 && uses(all, label) > 0,
          "einsum: the result's '{}' must stand there once, and in a term", label);
  }

  for (Term& term : terms) term.take_diagonals();
  Term total = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (std::size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contract(total, terms[i], needed);
  }
  total.keep_only(result);
  return total.in_order(result);
}

}  // namespace wick
