#pragma once

#include "engine/engine.hpp"

namespace lambdapath::engine {

// Writes the row-major result of `request`, whose indices are in range, to `out`.
void product(const ProductRequest& request, double* out, Team& team);

}  // namespace lambdapath::engine
