// exp, log and log1p without branches or tables, so that loops over them vectorise. Eigen's
// versions each divide, and its log1p is scalar; on tall data they would cost as much as the
// products.
#pragma once

#include <cstdint>

#include "engine/simd/lanes.hpp"

namespace lambdapath::engine {

constexpr double kLog2 = 0.6931471805599453;

// e^x = power * (1 + rest), kept apart so that a caller can cancel the power exactly.
struct Exponential {
  double power;
  double rest;

  double value() const { return power * rest + power; }
};

// x is first clipped to +-kLargestExponent, which keeps weighted sums of results normal numbers.
constexpr double kLargestExponent = 600;

// e^x = power * e^r, where |r| <= log(2) / 2.
struct Reduced {
  double power;
  double r;
};

EIGEN_ALWAYS_INLINE Reduced reduced(double x) {
  using Eigen::numext::bit_cast;
  // Adding it leaves the nearest integer in the low bits, with the bias of a double's exponent.
  constexpr double rounder = 0x1.8p52 + 1023;
  constexpr double log2_high = 0x1.62e42fee00000p-1, log2_low = 0x1.a39ef35793c76p-33;
  x = std::copysign(lesser(std::abs(x), kLargestExponent), x);  // GCC makes more work of `clip`.

  const double rounded = x * (1 / kLog2) + rounder;
  const double k = rounded - rounder;
  return {bit_cast<double>(bit_cast<std::uint64_t>(rounded) << 52),
          (x - k * log2_high) - k * log2_low};
}

// By Chebyshev's interpolant of (e^r - 1 - r) / r^2, which leaves an error of 1.3e-17 in e^r, in
// two chains that run side by side.
EIGEN_ALWAYS_INLINE Exponential exponential(Reduced x) {
  const double r = x.r;
  const double s = r * r;
  const double even =
      0.5000000000000001 +
      s * (0.04166666666662413 +
           s * (0.0013888888917213717 + s * (2.4801521295954376e-05 + s * 2.7620088445409746e-07)));
  const double odd =
      0.16666666666666669 +
      s * (0.008333333333330062 +
           s * (0.00019841269863053618 + s * (2.7557268459997064e-06 + s * 2.510038549551032e-08)));
  return {x.power, r + s * (even + r * odd)};
}

EIGEN_ALWAYS_INLINE Exponential exponential(double x) { return exponential(reduced(x)); }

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
