// A 16-bit copy of a wide, standardised x. Scans are limited by memory bandwidth, and reading this
// instead of x makes them about three times faster on the `wide` benchmarks.
#pragma once

#include <cmath>
#include <memory>
#include <optional>

#include "engine/matrix/square.hpp"

namespace lambdapath::engine {

class Sketch {
 public:
  static constexpr float kUnit = 0x1p-10F;
  static constexpr double kError = kUnit / 2;  // Of each entry.

  // On taller data lambda is smaller beside the residuals, and the error would matter.
  static bool pays_for(const MatrixView& x) {
    return x.columns >= x.rows && x.rows >= kBlockRows / 2 && element_bytes(x) >= 4 &&
           2.0 * x.rows * x.columns <= kMostBytes;
  }

  explicit Sketch(const MatrixView& x)
      : blocks_(divide_up(x.rows, kBlockRows)),
        groups_(divide_up(x.columns, kBlockRows)),
        squares_(blocks_ * groups_),
        values_(new std::int16_t[blocks_ * groups_ * kSquareSize]) {}

  // Keeps the square, unless it has an entry that is too large.
  LAMBDAPATH_FLATTEN void store(Index group, Index block, const Square<float>& square) {
    std::int16_t* out = at(group, block);
    const float* in = square.values;
    std::int32_t misfits = 0;
    for (Index v = 0, size = used(square); v < size; ++v) {
      const float scaled = in[v] / kUnit;
      misfits += !(std::abs(scaled) < kLargest);
      out[v] = static_cast<std::int16_t>(static_cast<std::int32_t>(
          clip(scaled + std::copysign(0.5F, scaled), -kLargest, kLargest)));
    }
    if (misfits == 0) squares_[group * blocks_ + block] = square;
  }

  // Unpacks a kept square into `buffer`, and aims `ahead` at the next one.
  LAMBDAPATH_FLATTEN std::optional<Square<float>> load(Index group, Index block, float* buffer,
                                                       Prefetcher& ahead) const {
    std::optional<Square<float>> square = squares_[group * blocks_ + block];
    if (!square) return square;
    const std::int16_t* in = at(group, block);
    vector_loop(used(*square), [&](Index v) { buffer[v] = in[v] * kUnit; });
    square->values = buffer;
    ahead = {in + kSquareSize, group + 1 < groups_ || block + 1 < blocks_, 2 * kSquareSize - 64, 0,
             32};
    return square;
  }

 private:
  static constexpr float kLargest = 32767;
  static constexpr double kMostBytes = 256e6;

  static Index used(const Square<float>& square) {
    return (square.row_major ? square.rows : square.columns) * kBlockRows;
  }
  std::int16_t* at(Index group, Index block) const {
    return &values_[(group * blocks_ + block) * kSquareSize];
  }

  Index blocks_;
  Index groups_;
  std::vector<std::optional<Square<float>>> squares_;
  std::unique_ptr<std::int16_t[]> values_;  // Left untouched until it is used.
};

}  // namespace lambdapath::engine
