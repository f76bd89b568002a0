// How lanes are refilled from other lanes.
#pragma once

#include <array>
#include <numeric>

#include "engine/simd/lanes.hpp"

namespace lambdapath::engine {

// Lane l becomes what lane sources[l] was.
struct LaneCopies {
  std::array<int, kLanes> sources;

  LaneCopies() { std::iota(sources.begin(), sources.end(), 0); }

  static LaneCopies all_from(int source) {
    LaneCopies copies;
    copies.sources.fill(source);
    return copies;
  }

  template <typename T>
  void apply(Lanes<T>& lanes) const {
    const Lanes<T> before = lanes;
    for (int l = 0; l < kLanes; ++l) lanes[l] = before[sources[l]];
  }
  template <typename T>
  LAMBDAPATH_FLATTEN void apply(Table<T>& table) const {
    for (Lanes<T>& lanes : table) apply(lanes);
  }
};

// One lane as a weighted mean of four. It is exact where they agree, as at 0 or on a limit.
struct LaneMean {
  static constexpr int kSources = 4;

  int lane;
  std::array<int, kSources> sources;
  std::array<double, kSources> weights;  // The first is taken to be 1 less the others.

  double of(const Wide& lanes) const {
    const double first = lanes[sources[0]];
    double rest = 0;
    for (int k = 1; k < kSources; ++k) rest += weights[k] * (lanes[sources[k]] - first);
    return first + rest;
  }
};

}  // namespace lambdapath::engine
