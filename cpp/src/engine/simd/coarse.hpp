// A block of rows in 16-bit integers, whose cross products take half the instructions and half the
// memory of floats. Each column is scaled to one norm, so by Cauchy and Schwarz no sum overflows.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "engine/simd/kernel.hpp"

namespace lambdapath::engine {

// Two rows of one column: the first in the low half.
enum class Pair : std::uint32_t {};

// C(i, j) += row_scales[i] * column_scales[j] * a sum of products of pairs.
struct ScaledRows {
  float* values;
  Index stride;
  const float* row_scales;
  const float* column_scales;
};

template <>
struct kernel::Arithmetic<Pair> {
  using Floats = simd::packet_traits<float>::type;
  static constexpr Index kSize = simd::packet_traits<float>::size;

#if defined(__GNUC__) && defined(__x86_64__) && (defined(__AVX2__) || !defined(__AVX__))
  using Sum [[gnu::vector_size(4 * kSize)]] = std::int32_t;
  static Sum copies(int word) { return Sum{} + word; }
  static Floats to_floats(Sum sum) { return __builtin_convertvector(sum, Floats); }
  static Sum add_products(Sum sum, Sum a, Sum b) {
#if defined(__AVX512VNNI__)
    return Sum(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
#elif defined(__AVX512F__)
    return sum + Sum(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
    return sum + Sum(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
    return sum + Sum(_mm_madd_epi16(__m128i(a), __m128i(b)));
#endif
  }
#else
  using Sum = Eigen::Array<std::int32_t, kSize, 1>;
  static Sum copies(int word) { return Sum::Constant(word); }
  static Sum add_products(Sum sum, const Sum& a, const Sum& b) {
    vector_loop(kSize, [&](Index l) {
      sum[l] += static_cast<std::int16_t>(a[l]) * static_cast<std::int16_t>(b[l]) +
                (a[l] >> 16) * (b[l] >> 16);
    });
    return sum;
  }
  static Floats to_floats(const Sum& sum) {
    const Eigen::Array<float, kSize, 1> floats = sum.cast<float>();
    return simd::ploadu<Floats>(floats.data());
  }
#endif

  static Sum zero() { return copies(0); }

  static Sum add(const Sum& sum, Pair a, const Pair* b) {
    Sum loaded;
    std::memcpy(static_cast<void*>(&loaded), b, sizeof loaded);
    return add_products(sum, copies(static_cast<int>(a)), loaded);
  }

  static void add_to(const ScaledRows& c, Index i, Index j, const Sum& sum) {
    float* out = c.values + i * c.stride + j;
    const Floats scale =
        simd::pmul(simd::pset1<Floats>(c.row_scales[i]), simd::ploadu<Floats>(c.column_scales + j));
    simd::pstoreu(out, simd::pmadd(to_floats(sum), scale, simd::ploadu<Floats>(out)));
  }
};

class Coarse {
 public:
  // A bound on the norm of a column's rounding errors, relative to its own norm.
  static double error(Index rows) { return 0.51 * std::sqrt(rows) / kNorm; }

  // The stride is a multiple of kLanes, and the padding counts as columns. A column that is not
  // finite, or too large to square, gives products that are not finite.
  LAMBDAPATH_FLATTEN void assign(Rows<const float> y, Index rows) {
    stride_ = y.stride;
    depth_ = divide_up(rows, 2);
    pairs_.resize(depth_ * stride_);
    scales_.resize(stride_);
    for (Index j = 0; j < stride_; j += kLanes) {
      const auto row = [&](Index i) { return Lanes<float>::Map(y.values + i * y.stride + j); };
      Lanes<float> even = Lanes<float>::Constant(kLeastSquare), odd = Lanes<float>::Zero();
      for (Index i = 0; i + 1 < rows; i += 2) {
        even += row(i).square();
        odd += row(i + 1).square();
      }
      if (rows % 2 == 1) even += row(rows - 1).square();
      const Lanes<float> scale = (even + odd).sqrt() / kNorm, inverse = scale.inverse();
      Lanes<float>::Map(&scales_[j]) = scale;
      for (Index i = 0; i < rows; i += 2) {
        const Lanes<float> first = row(i) * inverse;
        const Lanes<float> second =
            i + 1 < rows ? Lanes<float>(row(i + 1) * inverse) : Lanes<float>::Zero();
        Pair* out = &pairs_[i / 2 * stride_ + j];
        for_lanes([&](Index l) {
          out[l] = Pair{(rounded(first[l]) & 0xFFFF) | rounded(second[l]) << 16};
        });
      }
    }
  }

  // out += (columns [first, last) of this block)' (`width` columns of `other`, from `other_first`)
  void add_cross_product(Index first, Index last, const Coarse& other, Index other_first,
                         Index width, Rows<float> out, Prefetcher& ahead) const {
    multiply_add(Left{&pairs_[first], Fixed<1>{}, stride_}, last - first, depth_, width,
                 Rows{&other.pairs_[other_first], other.stride_},
                 ScaledRows{out.values, out.stride, &scales_[first], &other.scales_[other_first]},
                 ahead);
  }

  Prefetcher prefetcher(Index step_bytes) const {
    return {pairs_.data(), 1, length(pairs_) * Index{sizeof(Pair)} - 64, 0, step_bytes};
  }

 private:
  static constexpr float kNorm = 32700;
  static constexpr float kLeastSquare = 1e-30F;

  // The low bits hold the nearest integer.
  static std::uint32_t rounded(float value) {
    return Eigen::numext::bit_cast<std::uint32_t>(value + 0x1.8p23F);
  }

  Index stride_ = 0;
  Index depth_ = 0;
  Buffer<Pair> pairs_;
  Buffer<float> scales_;
};

}  // namespace lambdapath::engine
