#include <fmt/core.h>
#include <wick/tensor.h>

#include <algorithm>
#include <cmath>
#include <ostream>

namespace wick {
namespace {

/// A tensor with more elements shows only the first and last `kEdge` entries of each dimension.
constexpr std::int64_t kMostElements = 1000;
constexpr std::int64_t kEdge = 3;
constexpr std::size_t kLineWidth = 80;
constexpr std::string_view kOpening = "tensor(";

bool is_cut(const Tensor& part, bool summarises) { return summarises && part.size(0) > 2 * kEdge; }

/// The scalars that are shown, in order.
void collect(const Tensor& part, bool summarises, std::vector<Tensor>& shown) {
  if (part.dim() == 0) return shown.push_back(part);
  for (std::int64_t i = 0; i < part.size(0); ++i) {
    if (i == kEdge && is_cut(part, summarises)) i = part.size(0) - kEdge;
    collect(part[i], summarises, shown);
  }
}

/// All in one notation, which their range decides.
std::vector<std::string> format_reals(const std::vector<double>& values) {
  bool are_whole = true;
  double least = INFINITY;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    are_whole = are_whole && value == std::ceil(value);
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool is_scientific = most / least > 1000 || most > 1e8 || least < 1e-4;
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const double value : values) {
    texts.push_back(std::isnan(value)                   ? "nan"
                    : is_scientific                     ? fmt::format("{:.4e}", value)
                    : are_whole && std::isfinite(value) ? fmt::format("{:.0f}.", value)
                                                        : fmt::format("{:.4f}", value));
  }
  return texts;
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : summarises_(tensor.numel() > kMostElements) {
    std::vector<Tensor> shown;
    collect(tensor, summarises_, shown);
    std::vector<double> reals;
    for (const Tensor& element : shown) {
      if (is_floating_point(tensor.dtype())) {
        reals.push_back(element.item<double>());
      } else if (tensor.dtype() == DType::boolean) {
        texts_.emplace_back(element.item<std::int64_t>() != 0 ? "true" : "false");
      } else {
        texts_.push_back(std::to_string(element.item<std::int64_t>()));
      }
    }
    if (!reals.empty()) texts_ = format_reals(reals);
    for (const std::string& text : texts_) width_ = std::max(width_, text.size());
  }

  std::string print(const Tensor& part, std::size_t indent) {
    if (part.dim() == 0) return fmt::format("{:>{}}", texts_[next_++], width_);
    const bool cuts = is_cut(part, summarises_);
    const std::string new_line =
        std::string(std::max<std::int64_t>(part.dim() - 1, 1), '\n') + std::string(indent + 1, ' ');
    const std::size_t per_line =
        part.dim() > 1 ? 1 : std::max<std::size_t>((kLineWidth - std::min(indent, kLineWidth)) / (width_ + 2), 1);
    std::string text = "[";
    for (std::int64_t i = 0; i < (cuts ? 2 * kEdge + 1 : part.size(0)); ++i) {
      if (i > 0) text += i % per_line == 0 ? "," + new_line : ", ";
      text += !cuts || i != kEdge ? print(part[0], indent + 1) : part.dim() == 1 ? " ..." : "...";
    }
    return text + "]";
  }

 private:
  bool summarises_;
  std::vector<std::string> texts_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined tensor";
  const Tensor data = tensor.detach();
  const bool has_elements = data.has_data() && data.numel() > 0;
  std::string text(kOpening);
  text += has_elements ? Printer(data).print(data, kOpening.size())
                       : fmt::format("{}, size={}", data.has_data() ? "[]" : "...", to_string(data.shape()));
  if (!data.device().is_cpu()) text += ", device=" + to_string(data.device());
  const DType dtype = data.dtype();
  const bool is_evident = dtype == DType::f32 || (has_elements && (dtype == DType::i64 || dtype == DType::boolean));
  if (!is_evident) text += fmt::format(", dtype={}", to_string(dtype));
  return text + (tensor.requires_grad() ? ", requires_grad=true)" : ")");
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace wick
