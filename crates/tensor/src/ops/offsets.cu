// From the ends of each row's segments to their offsets.

namespace ww {

struct OffsetsFromEnds {
  struct Params {
    Span<const i64> ends;
    u64 per_row;  // The offsets of a row, which has one end fewer.
    u64 total;
    u32 checks_total;
    Span<i64> offsets;
    FaultFlag fault;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 step = u64(block_count()) * BLOCK_THREADS;
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    for (u64 at = first; at < params.offsets.capacity; at += step) {
      const u64 row = at / params.per_row, index = at % params.per_row;
      const i64 offset = index == 0 ? 0 : params.ends[at - row - 1];
      params.offsets[at] = offset;
      if (params.checks_total && index + 1 == params.per_row && u64(offset) != params.total) {
        params.fault.raise(Fault::IndexOutOfRange);
      }
    }
  }
};

}  // namespace ww
