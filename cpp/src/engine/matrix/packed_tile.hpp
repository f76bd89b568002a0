// A block of rows of the selected columns, centred and scaled into squares.
#pragma once

#include "engine/matrix/square.hpp"

namespace lambdapath::engine {

class PackedTile final : public Tile {
 public:
  std::vector<Square<double>> squares;  // Side by side.
  // For each square. If they are `kept`, every product fetches the next one. If they are packed,
  // the products share the fetching of x for the next block.
  std::vector<Prefetcher> ahead;
  bool kept = false;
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
          {coefficients.values.data() + done * width, width}, width, {eta, width}, ahead_of(s));
      done = end;
    }
  }

  void backward(const double* slopes, Index width, double* gradient) override {
    for (Index s = 0; s < length(squares); ++s) {
      squares[s].transposed().multiply({slopes, width}, width,
                                       {gradient + s * kBlockRows * width, width}, ahead_of(s));
    }
  }

  void add_gram(const double* factors, Symmetric<float>& gram) override {
    add_scaled(factors, single_scratch_, gram);
  }
  void add_gram(const double* factors, Symmetric<double>& gram) override {
    add_scaled(factors, double_scratch_, gram);
  }

 private:
  Prefetcher& ahead_of(Index s) { return kept ? again_ = ahead[s] : ahead[s]; }

  template <typename T>
  void add_scaled(const double* factors, Buffer<T>& scaled, Symmetric<T>& gram) {
    const Index rows = squares.front().rows;
    scaled.resize(kBlockRows * gram.stride);
    for (Index s = 0; s < length(squares); ++s) {
      squares[s].scale_rows(factors, Rows{&scaled[s * kBlockRows], gram.stride});
    }
    gram.add_square_of(scaled.data(), rows, coarse_, ahead.front());
  }

  Prefetcher again_;
  Coarse coarse_;
  Buffer<float> single_scratch_;
  Buffer<double> double_scratch_;
};

}  // namespace lambdapath::engine
