// A 16-bit copy of a wide, standardised x, for scans. Rows are multiplied by the roots of their
// weights and slopes are divided by them, so that its error is one of the weighted norm.
#pragma once

#include "engine/matrix/square.hpp"
#include "engine/simd/coarse.hpp"

namespace lambdapath::engine {

class Sketch {
 public:
  static double error() { return 2 * Coarse::error(kBlockRows); }

  // On taller data lambda is smaller beside the residuals, and the error would matter.
  static bool pays_for(const MatrixView& x, const double* weights) {
    return x.columns >= x.rows && x.rows >= kBlockRows / 2 && element_bytes(x) >= 4 &&
           2.0 * x.rows * x.columns <= kMostBytes &&
           std::all_of(weights, weights + x.rows,
                       [](double weight) { return weight == 0 || weight > kLeastWeight; });
  }

  Sketch(const MatrixView& x, const double* weights)
      : x_(x),
        weights_(weights),
        roots_(Eigen::ArrayXd::Map(weights, x.rows).sqrt()),
        slopes_(divide_up(x.rows, kBlockRows)),
        squares_(groups() * blocks()) {}

  // gradient += Z' slopes. The first call makes the copy as it goes.
  void scan(const std::vector<Column>& columns, const float* slopes, Index width, float* gradient,
            Team& team) {
    Buffer<float> scaled(kBlockRows * width);
    for (Index block = 0; block < blocks(); ++block) {
      const RowBlock rows = block_of(x_, block, weights_);
      for (Index i = 0; i < rows.count; ++i) {
        const Index row = rows.at(i);
        const float factor = roots_[row] > 0 ? 1 / roots_[row] : 0;
        vector_loop(width,
                    [&](Index l) { scaled[i * width + l] = factor * slopes[row * width + l]; });
      }
      slopes_[block].assign({scaled.data(), width}, rows.count);
    }
    std::vector<Buffer<float>> workspaces(team.size());
    const Index step = divide_up(kLanes * kLanes, width);
    team.run(groups(), 0.04 * x_.rows * x_.columns * width, [&](Index g, int worker) {
      const Index column = g * kBlockRows;
      ColumnGroup group;
      if (!filled_) group.assign(&columns[column], x_.columns - column);
      for (Index block = 0, s = g * blocks(); block < blocks(); ++block, ++s) {
        if (!filled_) fill(squares_[s], block_of(x_, block, weights_), group, workspaces[worker]);
        const Index next = std::min(s + 1, length(squares_) - 1);
        Prefetcher ahead =
            filled_ ? squares_[next].prefetcher(4 * step)
                    : prefetch_square(x_, next % blocks() * kBlockRows,
                                      next / blocks() * kBlockRows, kBlockRows, 2 * step);
        squares_[s].add_cross_product(0, std::min(kBlockRows, x_.columns - column), slopes_[block],
                                      0, width, {gradient + column * width, width}, ahead);
      }
    });
    filled_ = true;
  }

 private:
  static constexpr double kMostBytes = 256e6;  // So at most 102 blocks are summed, as floats.
  static constexpr double kLeastWeight = 1e-30;

  Index groups() const { return divide_up(x_.columns, kBlockRows); }
  Index blocks() const { return length(slopes_); }

  void fill(Coarse& square, const RowBlock& rows, const ColumnGroup& group,
            Buffer<float>& workspace) const {
    workspace.resize(2 * kSquareSize);
    float* scaled = &workspace[kSquareSize];
    pack_square(x_, rows, group, workspace.data())
        .scale_rows(&roots_[rows.first], Rows{scaled, kBlockRows});
    square.assign({scaled, kBlockRows}, rows.count);
  }

  MatrixView x_;
  const double* weights_;
  bool filled_ = false;
  Eigen::ArrayXd roots_;
  std::vector<Coarse> slopes_;   // For each block.
  std::vector<Coarse> squares_;  // For each group of columns, and then each block.
};

}  // namespace lambdapath::engine
