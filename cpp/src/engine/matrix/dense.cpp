// A dense x. A small selection is kept packed. A large one is multiplied where it lies if that
// suits it, and is otherwise packed as it is read.
#include <optional>
#include <utility>

#include "engine/matrix/in_place.hpp"
#include "engine/matrix/packed_tile.hpp"
#include "engine/matrix/sketch.hpp"

namespace lambdapath::engine {
namespace {

constexpr Index kScanHeight = 512 * kBlockRows;

class DenseDesign final : public Design {
 public:
  DenseDesign(const MatrixView& x, const double* weights, Team& team, Visits visits)
      : x_(x),
        weights_(weights),
        team_(team),
        keeps_copies_(visits == Visits::many),
        tiles_(team.size()),
        in_place_tiles_(team.size()) {}

  Moments moments() override { return dense_moments(x_, weights_, team_); }

  void select(std::vector<Column> columns) override {
    const std::vector<Column> before = std::exchange(columns_, std::move(columns));
    groups_.resize(divide_up(length(columns_), kBlockRows));
    for (Index g = 0; g < length(groups_); ++g) {
      groups_[g].assign(&columns_[g * kBlockRows], length(columns_) - g * kBlockRows);
    }
    in_place_.reset();
    if (keeps_copies_ && size().entries * sizeof(double) <= copy_budget(x_)) {
      fill_cache(cache_.empty() ? std::vector<Column>{} : before);
    } else {
      cache_.clear();
      if (InPlace::suits(x_, columns_)) in_place_.emplace(x_, columns_);
    }
  }

  Multiplier multiplier(const double* coefficients, Index width) const override {
    return in_place_ ? in_place_->multiplier(coefficients, width)
                     : Multiplier::compacted(coefficients, length(columns_), width);
  }

  void finish(Index width, double* gradient) const override {
    if (in_place_) in_place_->finish(width, gradient);
  }

  Tile& tile(Index block, int worker) override {
    if (!in_place_) return packed_tile(block, worker);
    InPlaceTile& tile = in_place_tiles_[worker];
    tile.columns = &*in_place_;
    tile.rows = block_of(x_, block, weights_);
    tile.ahead = in_place_->prefetch_after(tile.rows);
    tile.packed = [this, worker]() -> Tile& {
      return packed_tile(in_place_tiles_[worker].rows.first / kBlockRows, worker);
    };
    return tile;
  }

  void scan(const std::vector<Column>& columns, Index first, Index count, const float* slopes,
            Index width, float* gradient) override {
    if (keeps_copies_ && !sketch_ && Sketch::pays_for(x_, weights_)) sketch_.emplace(x_, weights_);
    if (sketch_) return sketch_->scan(columns, slopes, width, gradient, team_);
    struct Workspace {
      ColumnGroup group;
      Buffer<float> square, part;
      Buffer<double> sums;
    };
    std::vector<Workspace> workspaces(team_.size());
    team_.run(divide_up(x_.columns, kBlockRows), size().scan_cycles, [&](Index g, int worker) {
      auto& [group, square, part, sums] = workspaces[worker];
      const Index column = g * kBlockRows;
      group.assign(&columns[column], x_.columns - column);
      const Index size = group.count * width;
      square.resize(kSquareSize);
      part.assign(size, 0);
      sums.assign(size, 0);
      for (Index row = 0; row < count; row += kBlockRows) {
        const RowBlock rows{first + row, std::min(kBlockRows, count - row), weights_};
        const Index step = divide_up(kLanes * kLanes, width);
        Prefetcher ahead =
            row + kBlockRows < count
                ? prefetch_square(x_, rows.first + kBlockRows, column, kBlockRows, step)
                : prefetch_square(x_, first, column + kBlockRows, kBlockRows, step);
        pack_square(x_, rows, group, square.data())
            .transposed()
            .multiply({slopes + row * width, width}, width, {part.data(), width}, ahead);
        float* added = part.data();
        double* total = sums.data();
        vector_loop(size, [&](Index v) { total[v] += std::exchange(added[v], 0.0F); });
      }
      for (Index v = 0; v < size; ++v) gradient[column * width + v] += static_cast<float>(sums[v]);
    });
  }

  // At most 16 panels, which kScanRounding allows for.
  Index scan_height() const override {
    return std::max(kScanHeight, divide_up(blocks(), 16) * kBlockRows);
  }

  double scan_error() const override { return kScanRounding + (sketch_ ? Sketch::error() : 0); }

  PackedColumns pack() override {
    PackedColumns packed{x_.rows, length(columns_), {}, {}, {}};
    packed.values.resize(packed.tile_offset(blocks(), 0));
    team_.run(blocks(), 2 * size().entries, [&](Index block, int /*worker*/) {
      const RowBlock rows = block_of(x_, block, weights_);
      for (Index j = 0; j < length(columns_); ++j) {
        float* out = &packed.values[packed.tile_offset(block, j)];
        if (cache_.empty()) {
          pack_column(x_, rows, columns_[j], out);
        } else {
          std::copy_n(&cache_[block][j * kBlockRows], rows.count, out);
        }
      }
    });
    return packed;
  }

  DesignSize size() const override {
    const double n = x_.rows, m = length(columns_), all = n * x_.columns;
    const double bytes = all * element_bytes(x_);
    return {false, n * m, n * m * m, sketch_ ? all : all + bytes / 4, bytes};
  }

 private:
  Index blocks() const { return divide_up(x_.rows, kBlockRows); }

  Tile& packed_tile(Index block, int worker) {
    PackedTile& tile = tiles_[worker];
    tile.squares.clear();
    tile.kept = !cache_.empty();
    tile.ahead.assign(groups_.size(), {});
    const RowBlock rows = block_of(x_, block, weights_);
    if (cache_.empty()) tile.storage.resize(groups_.size() * kSquareSize);
    for (Index g = 0; g < length(groups_); ++g) {
      const ColumnGroup& group = groups_[g];
      if (!cache_.empty()) {
        tile.squares.push_back({&cache_[block][g * kSquareSize], rows.count, group.count, false});
        const Index next = (g + 1) % length(groups_);
        tile.ahead[g] = {&cache_[next > 0 ? block : (block + 1) % blocks()][next * kSquareSize], 1,
                         groups_[next].count * kBlockRows * Index{sizeof(double)} - 64, 0, 64};
        continue;
      }
      tile.squares.push_back(pack_square(x_, rows, group, &tile.storage[g * kSquareSize]));
      if (group.runs.empty()) continue;
      const Index first = group.runs.front().index;
      const Index span = group.columns[group.count - 1].index + 1 - first;
      if (span <= 2 * group.count) {
        tile.ahead[g] = prefetch_square(x_, rows.first + kBlockRows, first, span,
                                        divide_up(6 * span, group.count));
      }
    }
    return tile;
  }

  // Reads from x only those columns that are not among the `cached` ones.
  void fill_cache(const std::vector<Column>& cached) {
    cache_.resize(blocks());
    const bool complete = 2 * length(columns_) > x_.columns;  // Otherwise it will grow.
    team_.run(blocks(), 2 * size().entries, [&](Index block, int worker) {
      Buffer<double>& fresh = tiles_[worker].storage;
      const std::size_t size = columns_.size() * kBlockRows;
      if (fresh.capacity() < size) {
        fresh.clear();
        fresh.reserve(complete ? size : size * 3 / 2);
      }
      fresh.resize(size);
      Index old = 0;
      for (Index j = 0; j < length(columns_); ++j) {
        while (old < length(cached) && cached[old].index < columns_[j].index) ++old;
        if (old < length(cached) && cached[old].index == columns_[j].index) {
          std::copy_n(&cache_[block][old * kBlockRows], kBlockRows, &fresh[j * kBlockRows]);
        } else {
          pack_column(x_, block_of(x_, block, weights_), columns_[j], &fresh[j * kBlockRows]);
        }
      }
      cache_[block].swap(fresh);
    });
  }

  MatrixView x_;
  const double* weights_;
  Team& team_;
  bool keeps_copies_;
  std::vector<Column> columns_;
  std::vector<ColumnGroup> groups_;
  std::vector<Buffer<double>> cache_;  // Column-major tiles, or none.
  std::optional<InPlace> in_place_;
  std::optional<Sketch> sketch_;
  std::vector<PackedTile> tiles_;  // One for each worker.
  std::vector<InPlaceTile> in_place_tiles_;
};

}  // namespace

std::unique_ptr<Design> dense_design(const MatrixView& x, const double* weights, Team& team,
                                     Visits visits) {
  return std::make_unique<DenseDesign>(x, weights, team, visits);
}

}  // namespace lambdapath::engine
