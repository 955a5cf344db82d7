#pragma once

#include <wick/ops/factories.h>

#include <algorithm>
#include <span>
#include <vector>

namespace wick::nn {

/// Tensors of one dtype and device that travel as one message.
struct Bucket {
  struct Member {
    std::size_t index;  ///< in the list that was bucketed
    TensorSpec spec;
    std::int64_t offset;

    /// Laid out like the tensor itself.
    Tensor in(const Tensor& message) const { return {message.storage(), spec, offset}; }
  };

  Tensor new_message() const { return empty({elements}, {members[0].spec.dtype, members[0].spec.device}); }

  std::vector<Member> members;
  std::int64_t elements = 0;
};

/// In the order in which the buckets' last members stand in the list.
inline std::vector<Bucket> make_buckets(std::span<const Tensor> tensors, std::int64_t bytes) {
  std::vector<Bucket> buckets;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const TensorSpec spec = tensors[index].spec().packed();
    const auto open = std::find_if(buckets.rbegin(), buckets.rend(), [&](const Bucket& bucket) {
      return bucket.members[0].spec.dtype == spec.dtype && bucket.members[0].spec.device == spec.device;
    });
    const bool has_room = open != buckets.rend() && open->elements * size_of(spec.dtype) < bytes;
    if (has_room) std::rotate(open.base() - 1, open.base(), buckets.end());
    Bucket& bucket = has_room ? buckets.back() : buckets.emplace_back();
    bucket.members.push_back({index, spec, bucket.elements});
    bucket.elements += spec.numel();
  }
  return buckets;
}

}  // namespace wick::nn
