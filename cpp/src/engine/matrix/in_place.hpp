// Products with the caller's own doubles, for a selection too large to keep packed. The centres and
// scales move to the coefficients and the gradient: Z b = X (D b) - centres' D b.
#pragma once

#include <cmath>
#include <functional>

#include "engine/matrix/square.hpp"

namespace lambdapath::engine {

class InPlace {
 public:
  // Whether it is as precise as packing, and quicker.
  static bool suits(const MatrixView& x, const std::vector<Column>& columns) {
    const Index along = is_row_major(x) ? x.column_stride : x.row_stride;
    const Index across = is_row_major(x) ? x.row_stride : x.column_stride;
    const auto is_tame = [](const Column& column) {
      return std::abs(column.centre * column.inverse_scale) <= kMostCentre &&
             column.inverse_scale > 1 / kMostScale && column.inverse_scale < kMostScale;
    };
    const Index runs = length(runs_of(columns.data(), length(columns)));
    return x.element == Element::float64 && along == 1 && across % kCrowdedStride != 0 &&
           runs > 0 && runs * kLeastMeanRun <= length(columns) &&
           std::all_of(columns.begin(), columns.end(), is_tame);
  }

  InPlace(const MatrixView& x, const std::vector<Column>& columns)
      : x_(x), columns_(columns), runs_(runs_of(columns.data(), length(columns))) {}

  // For the columns of x as they are, with their offsets in x as `used`. The intercept comes first.
  Multiplier multiplier(const double* coefficients, Index width) const {
    Multiplier result = Multiplier::compacted(coefficients, length(columns_), width);
    auto values = Eigen::ArrayXXd::Map(result.values.data(), width, length(result.used));
    for (Index u = 1; u < values.cols(); ++u) {
      const Column& column = columns_[result.used[u]];
      values.col(u) *= column.inverse_scale;
      values.col(0) -= column.centre * values.col(u);
      result.used[u] = column.index * x_.column_stride;
    }
    return result;
  }

  void forward(const RowBlock& rows, const Multiplier& coefficients, double* eta,
               Prefetcher& ahead) const {
    const Index width = coefficients.width;
    for (Index i = 0; i < rows.count; ++i)
      vector_loop(width, [&](Index l) { eta[i * width + l] += coefficients.values[l]; });
    for (Index u = 1; u < length(coefficients.used); u += kBlockRows) {
      with_stride(x_.row_stride, [&](auto stride) {
        multiply_add(Left{corner(rows, 0), stride, &coefficients.used[u]}, rows.count,
                     std::min(kBlockRows, length(coefficients.used) - u), width,
                     Rows{&coefficients.values[u * width], width}, Rows{eta, width}, ahead);
      });
    }
  }

  void backward(const RowBlock& rows, const double* slopes, Index width, double* gradient,
                Prefetcher& ahead) const {
    for (Index lane = 0; lane < width; lane += kHalfLanes) {
      Half sum = Half::Zero();
      for (Index i = 0; i < rows.count; ++i) sum += Half::Map(slopes + i * width + lane);
      Half::Map(gradient + lane) += sum;
    }
    for (const Run& run : runs_) {
      with_stride(x_.column_stride, [&](auto stride) {
        multiply_add(Left{corner(rows, run.index), stride, x_.row_stride}, run.count, rows.count,
                     width, Rows{slopes, width}, Rows{gradient + run.position * width, width},
                     ahead);
      });
    }
  }

  void finish(Index width, double* gradient) const {
    auto values = Eigen::ArrayXXd::Map(gradient, width, length(columns_));
    for (Index j = 1; j < values.cols(); ++j)
      values.col(j) =
          (values.col(j) - columns_[j].centre * values.col(0)) * columns_[j].inverse_scale;
  }

  Prefetcher prefetch_after(const RowBlock& rows) const {
    const Index span = columns_.back().index + 1 - runs_.front().index;
    return prefetch_square(x_, rows.first + kBlockRows, runs_.front().index, span, kElementsAhead);
  }

 private:
  static constexpr double kMostCentre = 4;  // In standard deviations: two bits are lost.
  static constexpr double kMostScale = 1e50;
  static constexpr Index kCrowdedStride = 256;  // Its multiples compete for a few cache sets.
  static constexpr Index kLeastMeanRun = 16;
  static constexpr Index kElementsAhead = 12;  // Fetched in each step of the kernel, which uses 8.

  const double* corner(const RowBlock& rows, Index column) const {
    return static_cast<const double*>(x_.values) + rows.first * x_.row_stride +
           column * x_.column_stride;
  }

  MatrixView x_;
  const std::vector<Column>& columns_;
  std::vector<Run> runs_;
};

// Packs its block only if a Gram matrix needs it.
class InPlaceTile final : public Tile {
 public:
  const InPlace* columns = nullptr;
  RowBlock rows{};
  Prefetcher ahead;
  std::function<Tile&()> packed;

  void forward(const Multiplier& coefficients, double* eta) override {
    columns->forward(rows, coefficients, eta, ahead);
  }
  void backward(const double* slopes, Index width, double* gradient) override {
    columns->backward(rows, slopes, width, gradient, ahead);
  }
  void add_gram(const double* factors, Symmetric<float>& gram) override {
    packed().add_gram(factors, gram);
  }
  void add_gram(const double* factors, Symmetric<double>& gram) override {
    packed().add_gram(factors, gram);
  }
};

}  // namespace lambdapath::engine
