// What reductions and scans compute, whatever their kernel. See `fold.rs`.
#pragma once
#include "prims/op.cuh"

namespace ww {

struct FoldParam {
  Packed map;
  Packed op;
  Packed identity;
  Packed initial;
};

// Items of type T are mapped to terms of type U, which Operator combines as totals.
template <class T, class Map, class U, class Operator>
struct Fold {
  using Item = T;
  using Result = U;
  using Total = Wide<U>;
  using Op = Operator;
  static constexpr bool IS_MAPPED = !IS_SAME<Map, Unchanged>;

  Map map;
  Op op;
  Total identity;
  Total initial;
  Item padding;  // For the rest of a partial tile.

  WW_DEVICE explicit Fold(const FoldParam& param)
      : map(param.map.as<Map>()),
        op(param.op.as<Op>()),
        identity(widen(param.identity.as<U>())),
        initial(widen(param.initial.as<U>())),
        padding(IS_MAPPED ? T{} : param.identity.as<T>()) {}

  // The term of an item, or the identity for `padding`. Without a map that takes no test.
  WW_DEVICE Total term(T item, bool is_item = true) const {
    if (IS_MAPPED && !is_item) return identity;
    return Total(widen(map(item)));
  }

  // The terms of this lane's part of a row, in a tile of `count` items.
  template <class Items>
  WW_DEVICE Vector<Total, Items::LEN> terms(const Items& items, u32 row, u32 count) const {
    const typename Items::Row own = items.get(row);
    Vector<Total, Items::LEN> terms;
    WW_UNROLL
    for (u32 i = 0; i < Items::LEN; ++i) terms[i] = term(own[i], Items::row_start(row) + i < count);
    return terms;
  }

  template <u32 LEN>
  WW_DEVICE Total total(const Vector<Total, LEN>& terms) const {
    Total total = terms[0];
    WW_UNROLL
    for (u32 i = 1; i < LEN; ++i) total = op(total, terms[i]);
    return total;
  }
};

}  // namespace ww
