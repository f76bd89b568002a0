// exp, log and log1p without branches or tables, so that loops over them vectorise. Eigen's
// versions each divide, and its log1p is scalar; on tall data they would cost as much as the
// products.
#pragma once

#include <cstdint>

#include "engine/simd/lanes.hpp"

namespace lambdapath::engine {

constexpr double kLog2 = 0.6931471805599453;

// e^x = power * (1 + rest), which also gives e^x - 1 to full precision.
struct Exponential {
  double power;
  double rest;

  double value() const { return power * rest + power; }
};

// x is first clipped to +-kLargestExponent, which keeps weighted sums of results normal numbers.
constexpr double kLargestExponent = 600;

EIGEN_ALWAYS_INLINE Exponential exponential(double x) {
  using Eigen::numext::bit_cast;
  constexpr double rounder = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  constexpr double log2_high = 0x1.62e42fee00000p-1, log2_low = 0x1.a39ef35793c76p-33;
  x = clip(x, -kLargestExponent, kLargestExponent);
  const double rounded = x * (1 / kLog2) + rounder;
  const double k = rounded - rounder;
  const double r = (x - k * log2_high) - k * log2_low;  // |r| <= log(2) / 2
  const double s = r * r;  // Taylor's series to r^13, in two chains that run side by side.
  const double even =
      1. / 2 +
      s * (1. / 24 + s * (1. / 720 + s * (1. / 40320 + s * (1. / 3628800 + s * (1. / 479001600)))));
  const double odd =
      1. / 6 + s * (1. / 120 + s * (1. / 5040 + s * (1. / 362880 +
                                                     s * (1. / 39916800 + s * (1. / 6227020800)))));
  return {bit_cast<double>((bit_cast<std::uint64_t>(rounded) + 1023) << 52),
          r + s * (even + r * odd)};
}

// The power of two nearest a positive normal number x. Then log x = k log 2 + 2 atanh(t), where
// t = (x - power) / (x + power) is under 0.172 in size.
struct NearestPower {
  double power;
  double k;

  EIGEN_ALWAYS_INLINE explicit NearestPower(double x) {
    using Eigen::numext::bit_cast;
    const std::uint64_t exponent = bit_cast<std::uint64_t>(x * 1.4142135623730951) >> 52;
    power = bit_cast<double>(exponent << 52);
    k = bit_cast<double>(exponent | bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  }
};

EIGEN_ALWAYS_INLINE double twice_atanh(double t) {
  const double s = t * t, q = s * s;
  const double even = 2 + q * (2. / 5 + q * (2. / 9 + q * (2. / 13 + q * (2. / 17))));
  const double odd = 2. / 3 + q * (2. / 7 + q * (2. / 11 + q * (2. / 15 + q * (2. / 19))));
  return t * (even + s * odd);
}

// Requires 1e-300 <= x <= 1e300.
EIGEN_ALWAYS_INLINE double logarithm(double x) {
  const auto [power, k] = NearestPower(x);
  return k * kLog2 + twice_atanh((x - power) / (x + power));
}

struct OnePlus {
  double log;         // log(1 + x)
  double reciprocal;  // 1 / (1 + x)
};

// Requires 0 <= x < 1e100. The two results share one division.
EIGEN_ALWAYS_INLINE OnePlus one_plus(double x) {
  const double sum = 1 + x;
  const auto [power, k] = NearestPower(sum);
  const double denominator = sum + power;
  const double shared = 1 / (sum * denominator);
  const double t = (x + (1 - power)) * sum * shared;
  return {k * kLog2 + twice_atanh(t), denominator * shared};
}

}  // namespace lambdapath::engine
