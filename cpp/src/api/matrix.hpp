#pragma once

#include <cstdint>
#include <vector>

#include "lambdapath/views.hpp"

namespace lambdapath {

// A matrix whose shape and index arrays are sound, in the form that the engine reads: dense, or
// compressed columns with rising rows. Any other sparse form is copied.
class CheckedMatrix {
 public:
  // Throws InputError.
  explicit CheckedMatrix(const MatrixView& x);
  CheckedMatrix(const CheckedMatrix&) = delete;
  CheckedMatrix& operator=(const CheckedMatrix&) = delete;

  const MatrixView& view() const { return view_; }

  // Switches to a compressed copy of a dense matrix that is mostly zeros, if the copy is small.
  void compress_if_mostly_zero();

 private:
  void transpose_storage();
  void view_own_arrays(Storage storage);

  MatrixView view_;
  std::vector<std::int32_t> starts_, indices_;
  std::vector<double> values_;
};

}  // namespace lambdapath
