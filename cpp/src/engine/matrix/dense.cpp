// A dense x, read in place. A small selection is kept packed; a large one is packed as it is read.
#include <utility>

#include "engine/matrix/sketch.hpp"

namespace lambdapath::engine {
namespace {

constexpr Index kScanHeight = 512 * kBlockRows;

class DenseTile final : public Tile {
 public:
  std::vector<Square<double>> squares;  // Side by side.
  std::vector<Prefetcher> ahead;        // For the same squares of the next block.
  Buffer<double> storage;

  void forward(const Multiplier& coefficients, double* eta) override {
    const Index width = coefficients.width;
    const std::vector<Index>& used = coefficients.used;
    for (Index s = 0, done = 0; s < length(squares); ++s) {
      const Index first = s * kBlockRows;
      const Index end =
          std::lower_bound(used.begin(), used.end(), first + kBlockRows) - used.begin();
      squares[s].multiply(
          end - done, [chosen = used.data() + done, first](Index k) { return chosen[k] - first; },
          {coefficients.used_values.data() + done * width, width}, width, {eta, width}, ahead[s]);
      done = end;
    }
  }

  void backward(const double* slopes, Index width, double* gradient) override {
    for (Index s = 0; s < length(squares); ++s) {
      squares[s].transposed().multiply({slopes, width}, width,
                                       {gradient + s * kBlockRows * width, width}, ahead[s]);
    }
  }

  void add_gram(const double* factors, Index count, Symmetric<float>& gram) override {
    add_scaled(factors, count, single_scratch_, gram);
  }
  void add_gram(const double* factors, Index count, Symmetric<double>& gram) override {
    add_scaled(factors, count, double_scratch_, gram);
  }

 private:
  template <typename T>
  void add_scaled(const double* factors, Index count, Buffer<T>& scaled, Symmetric<T>& gram) {
    const Index rows = squares.front().rows;
    scaled.resize(kBlockRows * gram.stride);
    for (Index s = 0; s < length(squares); ++s) {
      const Square<double> square = squares[s];
      for (Index i = 0; i < rows; ++i) {
        for (Index f = 0; f < count; ++f) {
          T* out = &scaled[i * gram.stride + s * kBlockRows * count + f];
          const double factor = factors[i * count + f];
          const auto scale_row = [&](const double* row, auto in_stride) {
            with_stride(count, [&](auto out_stride) {
              vector_loop(square.columns, [&](Index j) {
                out[j * out_stride] = static_cast<T>(factor * row[j * in_stride]);
              });
            });
          };
          if (square.row_major) {
            scale_row(square.values + i * kBlockRows, Fixed<1>{});
          } else {
            scale_row(square.values + i, Fixed<kBlockRows>{});
          }
        }
      }
    }
    gram.add_square_of(scaled.data(), rows, ahead.front());
  }

  Buffer<float> single_scratch_;
  Buffer<double> double_scratch_;
};

class DenseDesign final : public Design {
 public:
  DenseDesign(const MatrixView& x, const double* weights, Team& team, Visits visits)
      : x_(x),
        weights_(weights),
        team_(team),
        keeps_copies_(visits == Visits::many),
        tiles_(team.size()) {}

  Moments moments() override { return dense_moments(x_, weights_, team_); }

  void select(std::vector<Column> columns) override {
    const std::vector<Column> before = std::exchange(columns_, std::move(columns));
    groups_.resize(divide_up(length(columns_), kBlockRows));
    for (Index g = 0; g < length(groups_); ++g) {
      groups_[g].assign(&columns_[g * kBlockRows], length(columns_) - g * kBlockRows);
    }
    if (keeps_copies_ && size().entries * sizeof(double) <= copy_budget(x_)) {
      fill_cache(cache_.empty() ? std::vector<Column>{} : before);
    } else {
      cache_.clear();
    }
  }

  Tile& tile(Index block, int worker) override {
    DenseTile& tile = tiles_[worker];
    tile.squares.clear();
    tile.ahead.assign(groups_.size(), {});
    const RowBlock rows = rows_of(block);
    if (cache_.empty()) tile.storage.resize(groups_.size() * kSquareSize);
    for (Index g = 0; g < length(groups_); ++g) {
      const ColumnGroup& group = groups_[g];
      if (!cache_.empty()) {
        tile.squares.push_back({&cache_[block][g * kSquareSize], rows.count, group.count, false});
        if (block + 1 < length(cache_)) {
          tile.ahead[g] = {&cache_[block + 1][g * kSquareSize], 1,
                           group.count * kBlockRows * Index{sizeof(double)}, 0, 32};
        }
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

  void scan(const std::vector<Column>& columns, Index first, Index count, const float* slopes,
            Index width, float* gradient) override {
    struct Workspace {
      ColumnGroup group;
      Buffer<float> square, part;
      Buffer<double> sums;
    };
    std::vector<Workspace> workspaces(team_.size());
    const bool sketching = keeps_copies_ && !sketch_ && Sketch::pays_for(x_);
    if (sketching) sketch_.emplace(x_);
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
        const Index block = rows.first / kBlockRows;
        auto packed = sketch_ ? sketch_->load(g, block, square.data(), ahead) : std::nullopt;
        if (!packed) packed = pack_square(x_, rows, group, square.data());
        if (sketching) sketch_->store(g, block, *packed);
        packed->transposed().multiply({slopes + row * width, width}, width, {part.data(), width},
                                      ahead);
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

  double scan_error() const override { return kScanRounding + (sketch_ ? Sketch::kError : 0); }

  PackedColumns pack() override {
    PackedColumns packed{x_.rows, length(columns_), {}, {}, {}};
    packed.values.resize(packed.tile_offset(blocks(), 0));
    team_.run(blocks(), 2 * size().entries, [&](Index block, int /*worker*/) {
      const RowBlock rows = rows_of(block);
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

  RowBlock rows_of(Index block) const {
    const Index first = block * kBlockRows;
    return {first, std::min(kBlockRows, x_.rows - first), weights_};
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
          pack_column(x_, rows_of(block), columns_[j], &fresh[j * kBlockRows]);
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
  std::optional<Sketch> sketch_;
  std::vector<DenseTile> tiles_;  // One for each worker.
};

}  // namespace

std::unique_ptr<Design> dense_design(const MatrixView& x, const double* weights, Team& team,
                                     Visits visits) {
  return std::make_unique<DenseDesign>(x, weights, team, visits);
}

}  // namespace lambdapath::engine
