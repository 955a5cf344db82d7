// The loops for processors that multiply pairs of bf16 numbers in one instruction.
#include "channelwise.h"
#include "functions.h"
#include "quantized.h"
#include "sliding.h"

namespace wick::cpu::WICK_ISA {
namespace {

/// Two vectors of bf16 values, as one of pairs.
WICK_INLINE Floats paired(Floats first, Floats second) {
  return Floats::of(_mm512_castsi512_ps(_mm512_srli_epi32(_mm512_castps_si512(first.packet), 16))) | second;
}

struct PairProduct : PlainProduct {
  WICK_INLINE static Floats add_to(Floats sum, Floats a, Floats b) {
    return Floats::of(
        _mm512_dpbf16_ps(sum.packet, reinterpret_cast<__m512bh>(b.packet), reinterpret_cast<__m512bh>(a.packet)));
  }
};

[[gnu::flatten]] void pair_rows(const float* in, std::int64_t pitch, std::int64_t rows, std::int64_t width,
                                float* out) {
  for (std::int64_t row = 0; row < rows; row += 2, in += 2 * pitch, out += width) {
    for (std::int64_t i = 0; i < width; i += Floats::lanes) {
      paired(Floats::load(in + i), row + 1 < rows ? Floats::load(in + pitch + i) : Floats(0)).store(out + i);
    }
  }
}

[[gnu::flatten]] void gather_pairs(const Taps<BFloat16>& taps, std::int64_t channels,
                                   const OutputBlock<float>& shared) {
  const OutputBlock<float> out = shared;  // the stores below could alias the original
  for (std::int64_t window = 0; window < out.rows; window += 2) {
    const bool is_whole = window + 1 < out.rows;
    for (std::int64_t tap = 0; tap < taps.count; ++tap) {
      const BFloat16* const* pixels = taps.pixels + tap * taps.tap_pitch + window;
      const BFloat16* const first = pixels[0] + taps.offset;
      const BFloat16* const second = pixels[is_whole ? 1 : 0] + taps.offset;
      float* const to = out.data + window / 2 * out.pitch + tap * channels;
      for (std::int64_t i = 0; i < channels; i += Floats::lanes) {
        paired(Floats::load(first + i, channels - i), is_whole ? Floats::load(second + i, channels - i) : Floats(0))
            .store(to + i);
      }
    }
  }
}

Floats unchanged(Floats x) { return x; }

/// Good to a tenth of the rounding to bf16 that follows, in half of the exact formula's instructions.
Floats coarse_silu(Floats x) {
  const Floats power = x * Floats(-1.44269504F);
  const Floats fraction = Floats::of(_mm512_reduce_ps(power.packet, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC));
  const Floats series = polynomial(fraction, {0.07802452F, 0.2260672F, 0.6958335F, 0.9999252F});
  return x *
         Floats::of(_mm512_rcp14_ps((Floats::of(_mm512_scalef_ps(series.packet, power.packet)) + Floats(1)).packet));
}

template <Floats (*Function)(Floats)>
[[gnu::flatten]] void narrow(const CopyBlock& shared) {
  const CopyBlock block = shared;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const float* const in = static_cast<const float*>(block.in) + row * block.in_pitch;
    BFloat16* const out = static_cast<BFloat16*>(block.out) + row * block.out_pitch;
    for_each_vector<float>(block.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      Function(Floats::load(in + column, count)).store(out + column, count);
    });
  }
}

}  // namespace

extern constinit const PairLoops kPairLoops{
    .gemm = gemm<float, PairProduct>,
    .pair_rows = pair_rows,
    .gather = gather_pairs,
    .depthwise = channelwise<float, Channelwise::depthwise, BFloat16>,
    .sliding = sliding_loops<BFloat16>(),
    .narrow = narrow<unchanged>,
    .narrow_silu = narrow<coarse_silu>,
    .winograd2 = winograd_readers<2, BFloat16>(),
    .winograd4 = winograd_readers<4, BFloat16>(),
    .integer_gemm = gemm<float, IntegerProduct>,
    .quantized2 = {quantize_weights<2>, quantize_input<2>},
    .quantized4 = {quantize_weights<4>, quantize_input<4>},
};

}  // namespace wick::cpu::WICK_ISA
