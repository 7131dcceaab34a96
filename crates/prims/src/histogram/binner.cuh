// From a sample to its bin.
#pragma once
#include "prims/block/merge_path.cuh"
#include "prims/order.cuh"

namespace ww {

// Numbers the values of a type in rising order, from 0 to GREATEST. A NaN has all bits set.
template <class T>
struct Ordinals {
  using Ordinal = Bits<T>;
  using Order = KeyOrder<Ordinal, IS_FLOAT<T>>;
  static constexpr Ordinal ALL_BITS = Order::ALL_BITS;
  static constexpr Ordinal FLIP =
      IS_SAME<T, i8> || IS_SAME<T, i16> || IS_SAME<T, i32> || IS_SAME<T, i64> ? Order::SIGN : 0;
  static constexpr u64 INFINITY_BITS = IS_SAME<T, f16>    ? 0x7C00
                                       : IS_SAME<T, bf16> ? 0x7F80
                                       : IS_SAME<T, f32>  ? 0x7F800000
                                                          : 0x7FF0000000000000;
  static constexpr Ordinal GREATEST = IS_FLOAT<T> ? Ordinal(2 * INFINITY_BITS) : ALL_BITS;

  static WW_DEVICE Ordinal of(T value) {
    return Order(FLIP, INFINITY_BITS).ordinal(bit_cast<Ordinal>(value));
  }

  static WW_DEVICE T value(u64 ordinal) {
    if constexpr (IS_FLOAT<T>) {
      const bool is_negative = ordinal < INFINITY_BITS;
      return from_bits<T>(is_negative ? Order::SIGN | (INFINITY_BITS - ordinal)
                                      : ordinal - INFINITY_BITS);
    } else {
      return from_bits<T>(ordinal ^ FLIP);
    }
  }

  // The ordinal of a value close to `number`.
  static WW_DEVICE Ordinal near(f64 number) {
    if constexpr (IS_FLOAT<T>) {
      return min(of(narrow<T>(Wide<T>(number))), GREATEST);
    } else {
      if (!(number > f64(value(0)))) return 0;
      return number < f64(value(GREATEST)) ? of(T(number)) : GREATEST;
    }
  }
};

// As in `bins.rs`.
enum class Method : u32 {
  Shift,     // Integers in bins whose width is a power of two.
  Estimate,  // Arithmetic, which leaves few samples close enough to an edge to need a threshold.
  Search,    // Binary search among all thresholds.
};

// The bins of one channel. Threshold `i` is the first ordinal that has passed edge `i`.
template <class T>
struct Binner {
  using Ordinal = Bits<T>;
  using Real = Choose<sizeof(T) == 8, f64, f32>;
  static constexpr u64 SCRATCH_WORDS = 8;  // As in `launch.rs`.

  u32 bins;
  u32 first_count;      // Where its counts start, among those of all channels.
  u32 first_threshold;  // Likewise.
  Method method;
  u32 shift;
  // A threshold cannot say that no value passes its edge, so it then has all bits set. This is the
  // number of edges that the sample with that ordinal has really passed.
  u32 passed_by_last;
  Ordinal first_ordinal;
  Real origin;
  Real scale;
  Real margin;  // More than the estimate's error, in bins.

  // The bin, which is `bins` or more for a sample that is in none.
  template <Method METHOD>
  WW_DEVICE u32 bin(T sample, const Span<const Ordinal>& thresholds) const {
    if constexpr (METHOD == Method::Shift) {
      const Ordinal ordinal = Ordinals<T>::of(sample);
      const Choose<sizeof(T) == 8, u64, u32> steps = Ordinal(ordinal - first_ordinal) >> shift;
      return ordinal >= first_ordinal && steps < bins ? u32(steps) : bins;
    } else {
      // The sample has passed at least `low` edges, and at most `high`.
      u32 low = 0;
      u32 high = bins + 1;
      if constexpr (METHOD == Method::Estimate) {
        const Real distance = Real(widen(sample)) - origin;
        low = whole_edges(fma(distance, scale, 1 - margin));
        high = whole_edges(fma(distance, scale, 1 + margin));
      }
      if (low == high) return low - 1;
      const Ordinal ordinal = Ordinals<T>::of(sample);
      if (ordinal == Ordinals<T>::ALL_BITS) return passed_by_last - 1;
      const auto has_passed = [&](u32 edge) {
        return thresholds[first_threshold + edge] <= ordinal;
      };
      return partition_point(low, min(high, bins + 1), has_passed) - 1;
    }
  }

  // Calls `visit(find_bin)`, so that the method is chosen once for many samples.
  template <class Visit>
  WW_DEVICE void with_method(const Span<const Ordinal>& thresholds, Visit visit) const {
    if constexpr (!IS_FLOAT<T>) {
      if (method == Method::Shift) {
        return visit([&](T sample) { return bin<Method::Shift>(sample, thresholds); });
      }
    }
    if (method == Method::Estimate) {
      return visit([&](T sample) { return bin<Method::Estimate>(sample, thresholds); });
    }
    visit([&](T sample) { return bin<Method::Search>(sample, thresholds); });
  }

 private:
  // Of a NaN, 0.
  static WW_DEVICE u32 whole_edges(Real edges) {
    constexpr Real MORE_THAN_ANY = Real(1u << 31);
    return u32(min(max(Real(0), edges), MORE_THAN_ANY));
  }
};

}  // namespace ww
