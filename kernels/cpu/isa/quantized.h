#pragma once

#include "winograd.h"

// Winograd's domain in 16-bit integers, which multiply as fast as bf16 and are fine enough where that is too coarse.
// Each tile of inputs has a scale, and so has each position of an output channel's weights. Inputs stay within
// `input_limit`, and the magnitudes of those weights add up to no more than 2^31 over that, so no sum can overflow.
namespace wick::cpu::WICK_ISA {

/// Shares the bits about evenly between inputs and weights.
WICK_INLINE float input_limit(std::int64_t channels) {
  return channels <= 128 ? 32767 : __builtin_floorf(32767 * __builtin_sqrtf(128 / static_cast<float>(channels)));
}

struct IntegerProduct {
  WICK_INLINE static Floats add_to(Floats sum, Floats a, Floats b) {
    // In assembly, since GCC copies the intrinsic's sum to another register and back.
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.packet) : "v"(b.packet), "v"(a.packet));
    return sum;
  }

  WICK_INLINE static Floats value_of(Floats sum) {
    return Floats::of(_mm512_cvtepi32_ps(_mm512_castps_si512(sum.packet)));
  }
};

template <int M>
[[gnu::flatten]] void quantize_weights(const float* in, std::int64_t depth, std::int64_t width, float* out) {
  const float limit = input_limit(depth);
  const Floats budget(0x1.ffp30F / limit - static_cast<float>(depth));  // leaves room for rounding
  for (int position = 0; position < (M + 2) * (M + 2);
       ++position, in += depth * width, out += (depth / 2 + 1) * width) {
    for (std::int64_t column = 0; column < width; column += Floats::lanes) {
      Floats total(0);
      Floats largest(0x1p-110F);
      for (std::int64_t k = 0; k < depth; ++k) {
        const Floats magnitude = abs(Floats::load(in + k * width + column));
        total = total + magnitude;
        largest = max(largest, magnitude);
      }
      const Floats unit = max(total / budget, largest / Floats(32766));
      const Floats factor = Floats(1) / unit;
      const auto whole = [&](std::int64_t k) {
        return _mm512_cvtps_epi32((Floats::load(in + k * width + column) * factor).packet);
      };
      for (std::int64_t k = 0; k < depth; k += 2)
        _mm512_storeu_si512(out + k / 2 * width + column,
                            _mm512_mask_blend_epi16(0xaaaaaaaa, whole(k), _mm512_slli_epi32(whole(k + 1), 16)));
      const float gain = Winograd<M>::input_gain(position / (M + 2)) * Winograd<M>::input_gain(position % (M + 2));
      (unit * Floats(gain / limit)).store(out + depth / 2 * width + column);
    }
  }
}

/// NaN if one of the values is.
template <int Count>
WICK_INLINE float largest_magnitude(const BFloat16* const* pixels, std::int64_t channels) {
  constexpr int lanes = 2 * Floats::lanes;
  __m512i largest = _mm512_set1_epi16(0x0880);  // 2^-110, which can be divided by
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    const __mmask32 present = channel + lanes <= channels ? ~0U : (1U << (channels - channel)) - 1;
    WICK_UNROLL
    for (int i = 0; i < Count; ++i)
      largest = _mm512_max_epu16(
          largest, _mm512_and_si512(_mm512_maskz_loadu_epi16(present, pixels[i] + channel), _mm512_set1_epi16(0x7fff)));
  }
  const std::uint32_t bits = _mm512_reduce_max_epu32(_mm512_max_epu32(largest, _mm512_slli_epi32(largest, 16)));
  return __builtin_bit_cast(float, bits & 0xffff0000U);
}

template <int M>
[[gnu::flatten]] void quantize_input(const Taps<BFloat16>& taps, std::int64_t tiles, std::int64_t channels,
                                     const WinogradTiles& shared) {
  constexpr int side = M + 2;
  const WinogradTiles out = shared;  // the stores below could alias the original
  const float limit = input_limit(channels);
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const BFloat16* pixels[side * side];
    for (int tap = 0; tap < side * side; ++tap) pixels[tap] = taps.pixels[tap * taps.tap_pitch + tile] + taps.offset;
    out.scales[tile] = largest_magnitude<side * side>(pixels, channels);
    const Floats factor(limit / out.scales[tile]);
    for_each_vector<float>(channels, [&](std::int64_t channel, std::int64_t count) WICK_INLINED {
      float* position = out.data + tile * out.tile_pitch + channel / 2;
      transform_tile<side, side, Winograd<M>::input>(
          [&](int y, int x) WICK_INLINED { return Floats::load(pixels[y * side + x] + channel, count); },
          [&](int y, int x, Floats value) WICK_INLINED {
            const Floats scaled =
                value * (factor * Floats(1 / (Winograd<M>::input_gain(y) * Winograd<M>::input_gain(x))));
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(position),
                                _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(scaled.packet)));
            position = opaque(position + out.position_pitch);
          });
    });
  }
}

}  // namespace wick::cpu::WICK_ISA
