// Zeroes the states that blocks share. The driver's fill would not let the next launch start early.

namespace ww {

struct ClearStates {
  struct Params {
    Span<u64> states;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const u64 stride = u64(block_count()) * BLOCK_THREADS;
    for (u64 word = u64(block_index()) * BLOCK_THREADS + thread_index();
         word < params.states.capacity; word += stride) {
      params.states[word] = 0;
    }
  }
};

}  // namespace ww
