// Views of Eigen objects.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "lambdapath/views.hpp"

namespace lambdapath {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline TableView view_of(const RowMajorMatrix& table) {
  return {table.data(), table.rows(), table.size() > 0 ? table.cols() : 0};
}

// Returns use(view of x). x is read in place if the engine has its type, and otherwise copied.
template <typename Derived, typename Use>
auto with_view(const Eigen::DenseBase<Derived>& x, const Use& use) {
  using Scalar = typename Derived::Scalar;
  constexpr bool is_float = std::is_same_v<Scalar, float>;
  constexpr bool is_int8 = std::is_same_v<Scalar, std::int8_t>;
  constexpr bool is_uint8 = std::is_same_v<Scalar, std::uint8_t>;
  if constexpr ((Derived::Flags & Eigen::DirectAccessBit) != 0 &&
                (std::is_same_v<Scalar, double> || is_float || is_int8 || is_uint8)) {
    MatrixView view{x.rows(), x.cols()};
    if (is_float) view.element = Element::float32;
    if (is_int8) view.element = Element::int8;
    if (is_uint8) view.element = Element::uint8;
    view.values = x.derived().data();
    view.row_stride = x.derived().rowStride();
    view.column_stride = x.derived().colStride();
    return use(view);
  } else {
    return with_view(Eigen::MatrixXd(x.derived().template cast<double>()), use);
  }
}

template <typename Derived, typename Use>
auto with_view(const Eigen::SparseMatrixBase<Derived>& x, const Use& use) {
  constexpr int order = Derived::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor;
  const auto use_arrays = [&](const auto& compressed) {
    MatrixView view{x.rows(), x.cols()};
    view.storage = Derived::IsRowMajor ? Storage::compressed_rows : Storage::compressed_columns;
    view.values = compressed.valuePtr();
    view.starts = compressed.outerIndexPtr();
    view.indices = compressed.innerIndexPtr();
    view.entries = view.starts[0] + compressed.nonZeros();
    return use(view);
  };
  if constexpr ((Derived::Flags & Eigen::CompressedAccessBit) != 0) {
    if constexpr (std::is_same_v<typename Derived::Scalar, double> &&
                  std::is_same_v<typename Derived::StorageIndex, std::int32_t>) {
      if (x.derived().isCompressed()) return use_arrays(x.derived());
    } else if (x.derived().nonZeros() > std::numeric_limits<std::int32_t>::max() ||
               x.innerSize() > std::numeric_limits<std::int32_t>::max()) {
      throw InputError("x is too large: a sparse matrix may have at most 2147483647 entries");
    }
  }
  Eigen::SparseMatrix<double, order, std::int32_t> copy = x.derived().template cast<double>();
  copy.makeCompressed();
  return use_arrays(copy);
}

}  // namespace lambdapath
