// Readies one channel of a histogram: clears its counts, and turns its edges into thresholds.
//
// All exact arithmetic happens here, once for each edge. Counting then only compares ordinals.
#include "prims/histogram/binner.cuh"
#include "prims/histogram/exact.cuh"

namespace ww {

// Level is the type of the user's edges, or Nothing for even bins.
template <class T, class Level>
struct PrepareBins {
  using Ordinal = Bits<T>;
  using Real = typename Binner<T>::Real;
  static_assert(sizeof(Binner<T>) <= Binner<T>::SCRATCH_WORDS * sizeof(u64));

  struct Params {
    Span<const Level> edges;
    u64 lower_significand;  // The ends of even bins, exactly.
    u64 upper_significand;
    i32 lower_exponent;
    i32 upper_exponent;
    u32 is_lower_negative;
    u32 is_upper_negative;
    u32 is_closed;
    u32 bins;
    u32 first_count;
    u32 first_threshold;
    Method method;
    u32 shift;
    u64 first_ordinal;
    f64 origin;
    f64 scale;
    f64 margin;
    Span<Binner<T>> binner;    // One.
    Span<Ordinal> thresholds;  // Of all channels, as are the counts.
    Span<u32> counts;          // Its capacity is in counts, of `count_words` words each.
    u32 count_words;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    const u64 stride = u64(block_count()) * BLOCK_THREADS;
    u32* words = params.counts.data + u64(params.first_count) * params.count_words;
    for (u64 i = first; i < u64(params.bins) * params.count_words; i += stride) words[i] = 0;

    const bool has_thresholds = params.method != Method::Shift;
    for (u64 i = first; has_thresholds && i <= params.bins; i += stride) {
      params.thresholds[params.first_threshold + i] = threshold(params, u32(i));
    }

    if (first != stride - 1) return;
    const u32 passed = has_thresholds && !IS_FLOAT<T> ? passed_by_greatest(params) : 0;
    params.binner[0] = {params.bins,
                        params.first_count,
                        params.first_threshold,
                        params.method,
                        params.shift,
                        passed,
                        Ordinal(params.first_ordinal),
                        Real(params.origin),
                        Real(params.scale),
                        Real(params.margin)};
  }

  static WW_DEVICE Edge edge(const Params& params, u32 index) {
    const bool is_closed = params.is_closed && index == params.bins;
    if constexpr (IS_SAME<Level, Nothing>) {
      const Dyadic lower{params.lower_significand, params.lower_exponent,
                         params.is_lower_negative != 0};
      const Dyadic upper{params.upper_significand, params.upper_exponent,
                         params.is_upper_negative != 0};
      return {lower, upper, index, params.bins, is_closed};
    } else {
      const Dyadic level = Dyadic::of(params.edges[index]);
      return {level, level, 0, 1, is_closed};
    }
  }

  static WW_DEVICE f64 rough_edge(const Params& params, u32 index) {
    if constexpr (IS_SAME<Level, Nothing>) {
      return params.origin + index / params.scale;
    } else {
      return f64(widen(params.edges[index]));
    }
  }

  // Searches outwards from a rough place, in growing steps, and then by halving.
  static WW_DEVICE Ordinal threshold(const Params& params, u32 index) {
    const Edge exact = edge(params, index);
    u64 low = 0;
    u64 high = Ordinals<T>::GREATEST + u64(IS_FLOAT<T>);
    u64 probe = min(u64(Ordinals<T>::near(rough_edge(params, index))), high - 1);
    for (u64 step = 0; low < high; step = 2 * step + 1) {
      if (exact.is_passed_by(Dyadic::of(Ordinals<T>::value(probe)))) {
        high = probe;
        probe = high - 1 - min(step, (high - low - 1) / 2);
      } else {
        low = probe + 1;
        probe = low + min(step, (high - low - 1) / 2);
      }
    }
    return Ordinal(low);
  }

  static WW_DEVICE u32 passed_by_greatest(const Params& params) {
    const Dyadic greatest = Dyadic::of(Ordinals<T>::value(Ordinals<T>::GREATEST));
    const auto is_passed = [&](u32 index) { return edge(params, index).is_passed_by(greatest); };
    return is_passed(params.bins) ? params.bins + 1 : partition_point(0u, params.bins, is_passed);
  }
};

}  // namespace ww
