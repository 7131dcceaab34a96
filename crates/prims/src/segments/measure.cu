// Measures the segments of a scan.
#include "prims/segments/plan.cuh"
#include "prims/segments/segments.cuh"

namespace ww {

struct MeasureSegments {
  struct Params {
    Span<const Nothing> input;
    Segments segments;
    Plan plan;
  };
  using Shared = Measurer;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const u64 len = params.input.size();
    shared.measure(params.plan, params.segments.count(len), [&](u64 segment) {
      const Range range = params.segments.range(segment, len);
      const Range previous = params.segments.range(max(segment, 1) - 1, len);
      const bool is_bad = range.end != params.segments.unchecked_end(segment);
      return Extent::of(range.size(), is_bad || (segment > 0 && range.begin != previous.end));
    });
  }
};

}  // namespace ww
