// X as the solver sees it: centred, scaled, and in blocks of rows. It never sees y or lambda.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/matrix/moments.hpp"
#include "engine/simd/symmetric.hpp"
#include "lambdapath/views.hpp"
#include "threads/team.hpp"

namespace lambdapath::engine {

constexpr Index kIntercept = -1;

// The column z = (x[:, index] - centre) * inverse_scale, which is 0 on rows of weight 0.
struct Column {
  Index index = kIntercept;  // The intercept is a column of ones.
  double centre = 0;
  double inverse_scale = 1;
};

// Coefficients, `width` to a column, in the form that a design's tiles take them.
struct Multiplier {
  Index width;
  const double* all;
  std::vector<Index> used{};  // The intercept, and the columns that are not all 0,
  Buffer<double> values{};    // with their coefficients.

  static Multiplier compacted(const double* all, Index columns, Index width) {
    Multiplier result{width, all};
    result.used.reserve(columns);
    for (Index j = 0; j < columns; ++j) {
      if (j == 0 || Eigen::ArrayXd::Map(all + j * width, width).abs().sum() != 0)
        result.used.push_back(j);
    }
    result.values.reserve(result.used.size() * width);
    for (const Index j : result.used)
      result.values.insert(result.values.end(), all + j * width, all + (j + 1) * width);
    return result;
  }
};

// One block of rows of the m selected columns, Z. Arrays are row-major, `width` values to a row.
class Tile {
 public:
  virtual ~Tile() = default;

  // eta += Z coefficients
  virtual void forward(const Multiplier& coefficients, double* eta) = 0;

  // gradient += Z' slopes, once Design::finish has had the sum over tiles.
  virtual void backward(const double* slopes, Index width, double* gradient) = 0;

  // The lower triangle of gram += Y'Y, where Y(i, j) = Z(i, j) * factors[i].
  virtual void add_gram(const double* factors, Symmetric<float>& gram) = 0;
  virtual void add_gram(const double* factors, Symmetric<double>& gram) = 0;
};

// The selected columns in single precision: compressed, or if `starts` is empty, dense, as one
// column-major tile of kBlockRows rows after another.
struct PackedColumns {
  Index height = 0;
  Index count = 0;
  std::vector<Index> starts;
  std::vector<std::int32_t> rows;
  Buffer<float> values;

  bool dense() const { return starts.empty(); }
  Index tile_offset(Index block, Index column) const {
    return (block * count + column) * kBlockRows;
  }

  // Calls visit(row, z, count) for each run of a column's stored entries: z[e] is in row(e).
  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_runs(Index column, const Visit& visit) const {
    if (dense()) {
      for (Index first = 0; first < height; first += kBlockRows) {
        visit([first](Index e) { return first + e; },
              &values[tile_offset(first / kBlockRows, column)],
              std::min(kBlockRows, height - first));
      }
    } else {
      const std::int32_t* row = rows.data() + starts[column];
      visit([row](Index e) -> Index { return row[e]; }, values.data() + starts[column],
            starts[column + 1] - starts[column]);
    }
  }

  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_entries(Index column, const Visit& visit) const {
    for_runs(column, [&](const auto& row, const float* z, Index count) {
      for (Index e = 0; e < count; ++e) visit(row(e), z[e]);
    });
  }
};

// Counts for the cost model.
struct DesignSize {
  bool sparse = false;  // Whether the selected columns are stored by their non-zeros.
  double entries = 0;   // Stored in the selected columns.
  double pairs = 0;     // The sum over rows of the square of that count.
  double scan_cycles = 0;
  double bytes = 0;  // Of all of X.
};

// The rounding in a scan, which sums at most 128 floats before it moves on to doubles.
constexpr double kScanRounding = 160 * 0x1p-24;

class Design {
 public:
  virtual ~Design() = default;

  // Throws InputError if x is not finite.
  virtual Moments moments() = 0;

  // Chooses the columns of the tiles: the intercept, then rising indices.
  virtual void select(std::vector<Column> columns) = 0;

  // What the tiles need before a pass, and what their summed gradient needs after it.
  virtual Multiplier multiplier(const double* coefficients, Index width) const {
    return {width, coefficients};
  }
  virtual void finish(Index /*width*/, double* /*gradient*/) const {}

  // Valid until this worker asks for another.
  virtual Tile& tile(Index block, int worker) = 0;

  // gradient += Z' slopes for all p `columns`, on rows [first, first + count), in single precision.
  // It may pass over the selected columns. A scan takes the rows scan_height() at a time.
  virtual void scan(const std::vector<Column>& columns, Index first, Index count,
                    const float* slopes, Index width, float* gradient) = 0;
  virtual Index scan_height() const = 0;

  // A bound on the error of a scanned gradient, relative to the weighted norm of the residuals.
  virtual double scan_error() const { return kScanRounding; }

  virtual PackedColumns pack() = 0;
  virtual DesignSize size() const = 0;
};

// How often the rows will be read. Working copies pay only for many visits.
enum class Visits { one, many };

// `weights` sum to 1. They, x and the team must outlive the design.
std::unique_ptr<Design> dense_design(const MatrixView& x, const double* weights, Team& team,
                                     Visits visits);
std::unique_ptr<Design> sparse_design(const MatrixView& x, const double* weights, Team& team);

inline std::unique_ptr<Design> design_of(const MatrixView& x, const double* weights, Team& team,
                                         Visits visits) {
  return x.storage == Storage::dense ? dense_design(x, weights, team, visits)
                                     : sparse_design(x, weights, team);
}

}  // namespace lambdapath::engine
