// What a segmented reduction computes, whatever its kernel.
#pragma once
#include "prims/fold.cuh"
#include "prims/segments/segments.cuh"

namespace ww {

// A Rust `Operands`.
template <class Item, class Result>
struct ReduceOperands {
  Span<const Item> input;
  Segments segments;
  FoldParam fold;
  Span<Result> values;
  IndexSliceMut indices;  // For arg-reductions.
  Span<u64> count;        // It gets the number of segments, if it is present.
};

// Combines a segment's terms.
template <class Fold>
struct Combining {
  using Item = typename Fold::Item;
  using Result = typename Fold::Result;
  using Total = typename Fold::Total;
  using Operands = ReduceOperands<Item, Result>;

  const Operands& operands;
  Fold fold{operands.fold};

  WW_DEVICE Total identity() const { return fold.identity; }
  WW_DEVICE Total term(Item item, u64) const { return fold.term(item); }
  WW_DEVICE Total operator()(Total left, Total right) const { return fold.op(left, right); }
  WW_DEVICE Total in_any_order(Total one, Total other) const { return fold.op(one, other); }

  // Of the first item, and each other one `i` for which `has(i)`.
  template <u32 LEN, class Has>
  static WW_DEVICE Total total(const Fold& fold, const Vector<Item, LEN>& items, Has has) {
    Total total = fold.term(items[0]);
    WW_UNROLL
    for (u32 i = 1; i < LEN; ++i) total = has(i) ? fold.op(total, fold.term(items[i])) : total;
    return total;
  }

  template <u32 LEN, class Has>
  WW_DEVICE Total total(const Vector<Item, LEN>& items, u64, Has has) const {
    return total(fold, items, has);
  }

  WW_DEVICE void finish(u64 segment, Total total) const {
    operands.values[segment] = narrow<Result>(fold.op(fold.initial, total));
  }
};

// Seeks a segment's least or greatest term. The fold's operator is Min or Max.
template <class Fold>
struct Seeking {
  using Item = typename Fold::Item;
  using Result = typename Fold::Result;
  using Operands = ReduceOperands<Item, Result>;
  static constexpr u64 NONE = ~u64(0);

  // A term and its item's index in the slice, with no padding.
  struct Total {
    Choose<(sizeof(typename Fold::Total) < 4), i32, typename Fold::Total> value;
    Vector<u32, 2> number_words;

    WW_DEVICE u64 number() const { return bit_cast<u64>(number_words); }
  };

  const Operands& operands;
  Fold fold{operands.fold};

  WW_DEVICE Total identity() const { return {fold.identity, {~0u, ~0u}}; }

  WW_DEVICE Total term(Item item, u64 number) const {
    return {fold.term(item), bit_cast<Vector<u32, 2>>(number)};
  }

  WW_DEVICE Total operator()(Total left, Total right) const {
    return left.number() == NONE || Fold::Op::beats(right.value, left.value) ? right : left;
  }

  WW_DEVICE Total in_any_order(Total one, Total other) const {
    return one.number() < other.number() ? (*this)(one, other) : (*this)(other, one);
  }

  template <u32 LEN, class Has>
  WW_DEVICE Total total(const Vector<Item, LEN>& items, u64 first_number, Has has) const {
    typename Fold::Total best = fold.term(items[0]);
    u32 at = 0;
    WW_UNROLL
    for (u32 i = 1; i < LEN; ++i) {
      const bool wins = has(i) && Fold::Op::beats(fold.term(items[i]), best);
      best = wins ? fold.term(items[i]) : best;
      at = wins ? i : at;
    }
    return {best, bit_cast<Vector<u32, 2>>(first_number + at)};
  }

  WW_DEVICE void finish(u64 segment, Total total) const {
    if (total.number() == NONE) {
      operands.values[segment] = narrow<Result>(fold.identity);
      operands.indices.set(segment, NONE);
      return;
    }
    // Reading the item again keeps the bits of a half float's NaN.
    const u64 at = total.number();
    operands.values[segment] =
        IS_HALF<Result> ? fold.map(operands.input[at]) : narrow<Result>(total.value);
    operands.indices.set(segment, at - segment * operands.segments.row_len);
  }
};

}  // namespace ww
