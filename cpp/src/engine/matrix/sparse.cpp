// A sparse x. The selected columns are kept by rows. A column is centred, and so filled in, only if
// its mean exceeds its standard deviation, which needs non-zeros on over half of the weight.
#include <numeric>

#include "engine/matrix/design.hpp"
#include "engine/matrix/elements.hpp"

namespace lambdapath::engine {
namespace {

constexpr Index kScanGroup = 512;  // Columns in a task.
constexpr Index kFloatTerms = 128;
constexpr Index kLeastRun = 8;  // Entries of a column that repay the search for a share of rows.

// Calls visit(row, z) for the entries of a column that may not be 0, on rows [first, last).
template <typename Visit>
EIGEN_ALWAYS_INLINE void for_entries(const MatrixView& x, const Column& column, Index first,
                                     Index last, const Visit& visit) {
  if (column.index == kIntercept) {
    for (Index i = first; i < last; ++i) visit(i, 1.0);
    return;
  }
  const SparseColumn source(x, column.index);
  const double inverse_scale = column.inverse_scale;
  Index e = first == 0
                ? 0
                : std::lower_bound(source.rows, source.rows + source.count, first) - source.rows;
  if (column.centre == 0) {
    for (; e < source.count && source.rows[e] < last; ++e)
      visit(source.rows[e], source.values[e] * inverse_scale);
    return;
  }
  for (Index i = first; i < last; ++i) {
    const double value = e < source.count && source.rows[e] == i ? source.values[e++] : 0;
    visit(i, (value - column.centre) * inverse_scale);
  }
}

class SparseTile final : public Tile {
 public:
  Index rows = 0;
  const Index* starts = nullptr;
  const std::int32_t* positions = nullptr;
  const double* values = nullptr;

  void forward(const Multiplier& multiplier, double* eta) override {
    const double* const coefficients = multiplier.all;
    const Index width = multiplier.width;
    for_strips(width, [&](const auto& strip, Index lane) {
      using Strip = std::decay_t<decltype(strip)>;
      for (Index i = 0; i < rows; ++i) {
        Strip sum = Strip::Zero();
        for (Index e = starts[i]; e < starts[i + 1]; ++e) {
          sum += values[e] * Strip::Map(coefficients + positions[e] * width + lane);
        }
        Strip::Map(eta + i * width + lane) += sum;
      }
    });
  }

  void backward(const double* slopes, Index width, double* gradient) override {
    const std::int32_t* const position = positions;
    const double* const value = values;
    for_strips(width, [&](const auto& strip, Index lane) {
      using Strip = std::decay_t<decltype(strip)>;
      for (Index i = 0; i < rows; ++i) {
        const Strip slope = Strip::Map(slopes + i * width + lane);
        for (Index e = starts[i], end = starts[i + 1]; e < end; ++e) {
          Strip::Map(gradient + position[e] * width + lane) += value[e] * slope;
        }
      }
    });
  }

  void add_gram(const double* factors, Symmetric<float>& gram) override {
    add_pairs(factors, gram);
  }
  void add_gram(const double* factors, Symmetric<double>& gram) override {
    add_pairs(factors, gram);
  }

 private:
  template <typename Body>
  LAMBDAPATH_FLATTEN static void for_strips(Index width, const Body& body) {
    Index lane = 0;
    for (; lane + kLanes <= width; lane += kLanes) body(Wide{Wide::Zero()}, lane);
    if (lane < width) body(Half{Half::Zero()}, lane);
  }

  template <typename T>
  void add_pairs(const double* factors, Symmetric<T>& gram) const {
    for (Index i = 0; i < rows; ++i) {
      for (Index a = starts[i]; a < starts[i + 1]; ++a) {
        T* row = &gram(positions[a], 0);
        const double left = values[a] * factors[i] * factors[i];
        for (Index b = starts[i]; b <= a; ++b)
          row[positions[b]] += static_cast<T>(left * values[b]);
      }
    }
  }
};

class SparseDesign final : public Design {
 public:
  SparseDesign(const MatrixView& x, const double* weights, Team& team)
      : x_(x), weights_(weights), team_(team), tiles_(team.size()) {}

  Moments moments() override { return sparse_moments(x_, weights_, team_); }

  void select(std::vector<Column> columns) override {
    columns_ = std::move(columns);
    starts_.assign(x_.rows + 2, 0);
    Index entries = x_.rows;
    for (Index j = 1; j < length(columns_); ++j)
      entries += SparseColumn(x_, columns_[j].index).count;
    const Index shares = clip<Index>(entries / (kLeastRun * length(columns_)), 1, team_.size());
    const auto by_shares = [&](const auto& visit) {
      team_.run_ranges(x_.rows, divide_up(x_.rows, shares), 10.0 * entries,
                       [&](Index first, Index last) { for_selected(first, last, visit); });
    };
    by_shares([&](Index /*position*/, Index row, double /*z*/) { ++starts_[row + 2]; });
    pairs_ = std::inner_product(starts_.begin(), starts_.end(), starts_.begin(), 0.0);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    positions_.resize(starts_.back());
    values_.resize(starts_.back());
    by_shares([&](Index position, Index row, double z) {
      const Index entry = starts_[row + 1]++;
      positions_[entry] = static_cast<std::int32_t>(position);
      values_[entry] = z;
    });
  }

  Tile& tile(Index block, int worker) override {
    SparseTile& tile = tiles_[worker];
    tile.rows = std::min(kBlockRows, x_.rows - block * kBlockRows);
    tile.starts = &starts_[block * kBlockRows];
    tile.positions = positions_.data();
    tile.values = values_.data();
    return tile;
  }

  void scan(const std::vector<Column>& columns, Index /*first*/, Index /*count*/,
            const float* slopes, Index width, float* gradient) override {
    team_.run_ranges(x_.columns, kScanGroup, size().scan_cycles, [&](Index first, Index last) {
      auto selected =
          std::partition_point(columns_.begin(), columns_.end(),
                               [&](const Column& column) { return column.index < first; });
      for (Index j = first; j < last; ++j) {
        const bool inside = selected != columns_.end() && selected->index == j;
        selected += inside;
        if (inside || columns[j].inverse_scale == 0) continue;
        for (Index lane = 0; lane < width; lane += kLanes) {
          Lanes<float>::Map(gradient + j * width + lane) +=
              scan_column(columns[j], {slopes + lane, width});
        }
      }
    });
  }

  Index scan_height() const override { return divide_up(x_.rows, kBlockRows) * kBlockRows; }

  PackedColumns pack() override {
    PackedColumns packed{x_.rows, length(columns_), {}, {}, {}};
    packed.starts.assign(columns_.size() + 1, 0);
    packed.rows.resize(values_.size());
    packed.values.resize(values_.size());
    Index entry = 0;
    for_selected(0, x_.rows, [&](Index position, Index row, double z) {
      packed.rows[entry] = static_cast<std::int32_t>(row);
      packed.values[entry] = static_cast<float>(z);
      packed.starts[position + 1] = ++entry;
    });
    std::partial_sum(packed.starts.begin(), packed.starts.end(), packed.starts.begin(),
                     [](Index a, Index b) { return std::max(a, b); });
    return packed;
  }

  DesignSize size() const override {
    return {true, static_cast<double>(values_.size()), pairs_, 5.0 * x_.entries + 60.0 * x_.columns,
            12.0 * x_.entries};
  }

 private:
  // Calls visit(position, row, z) on those of rows [first, last) that have weight.
  template <typename Visit>
  void for_selected(Index first, Index last, const Visit& visit) const {
    for (Index position = 0; position < length(columns_); ++position) {
      if (position % 64 == 0) team_.monitor().poll();
      for_entries(x_, columns_[position], first, last, [&](Index row, double z) {
        if (weights_[row] > 0) visit(position, row, z);
      });
    }
  }

  LAMBDAPATH_FLATTEN Lanes<float> scan_column(const Column& column,
                                              Rows<const float> slopes) const {
    const SparseColumn source(x_, column.index);
    const auto part = [&](Index first) {
      return sum_of<float>(
          std::min(source.count - first, kFloatTerms), [&](Index e) -> Lanes<float> {
            return static_cast<float>(source.values[first + e] * column.inverse_scale) *
                   Lanes<float>::Map(slopes.values + source.rows[first + e] * slopes.stride);
          });
    };
    if (column.centre == 0 && source.count <= kFloatTerms) return part(0);
    Wide total = Wide::Zero();
    if (column.centre == 0) {
      for (Index e = 0; e < source.count; e += kFloatTerms) total += converted<double>(part(e));
    } else {
      for_entries(x_, column, 0, x_.rows, [&](Index row, double z) {
        const float* slope = slopes.values + row * slopes.stride;
        for_lanes([&](Index l) { total[l] += z * slope[l]; });
      });
    }
    return converted<float>(total);
  }

  MatrixView x_;
  const double* weights_;
  Team& team_;
  std::vector<Column> columns_;
  std::vector<Index> starts_;  // With positions_ and values_, compressed rows.
  std::vector<std::int32_t> positions_;
  std::vector<double> values_;
  double pairs_ = 0;
  std::vector<SparseTile> tiles_;  // One for each worker.
};

}  // namespace

std::unique_ptr<Design> sparse_design(const MatrixView& x, const double* weights, Team& team) {
  return std::make_unique<SparseDesign>(x, weights, team);
}

}  // namespace lambdapath::engine
