#pragma once

#include <wick/export.h>

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <utility>

namespace wick {
namespace detail {
[[noreturn]] WICK_API void throw_capacity_exceeded(std::size_t capacity);
}

/// A vector that keeps its few elements inline, so that describing an op allocates nothing.
template <class T, std::size_t Capacity>
class FixedVector {
 public:
  using value_type = T;

  FixedVector() = default;
  FixedVector(std::initializer_list<T> items) : FixedVector(std::span<const T>(items.begin(), items.size())) {}
  explicit FixedVector(std::span<const T> items) {
    for (const T& item : items) push_back(item);
  }

  static FixedVector filled(std::size_t count, const T& value) {
    FixedVector result;
    while (result.size() < count) result.push_back(value);
    return result;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_.data(); }
  const T* data() const { return items_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(T item) {
    if (size_ == Capacity) detail::throw_capacity_exceeded(Capacity);
    items_[size_++] = std::move(item);
  }

  void insert(std::size_t position, T item) {
    push_back(std::move(item));
    for (std::size_t i = size_ - 1; i > position; --i) std::swap(items_[i], items_[i - 1]);
  }

  void erase(std::size_t position) {
    for (std::size_t i = position + 1; i < size_; ++i) items_[i - 1] = std::move(items_[i]);
    items_[--size_] = T{};
  }

  bool operator==(const FixedVector& other) const {
    bool equal = size_ == other.size_;
    for (std::size_t i = 0; equal && i < size_; ++i) equal = items_[i] == other.items_[i];
    return equal;
  }

 private:
  std::size_t size_ = 0;
  std::array<T, Capacity> items_{};
};

}  // namespace wick
