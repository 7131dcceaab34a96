// Ends a radix sort whose top digits have left small buckets, by sorting those in shared memory.
//
// A block takes as many whole buckets as fit, and spreads their keys over about as many bins. An
// item's place is then its bin's start plus its rank among the few others there. Keys that crowd
// into some bins, and a bucket that does not fit, are sorted digit by digit instead.
#include "prims/sort/radix/block_passes.cuh"
#include "prims/sort/radix/buckets.cuh"

namespace ww {

// An odd multiple of four for BINS_A_THREAD keeps the threads' bins in different banks.
template <class Job, u32 ITEMS, u32 BINS_A_THREAD>
struct FinishBuckets {
  using Params = Job;
  using Key = typename Job::Key;
  using Value = typename Job::Value;
  static constexpr u32 ROOM = BLOCK_THREADS * ITEMS;
  static constexpr u32 BINS = BLOCK_THREADS * BINS_A_THREAD;
  // Sorting by digits is quicker than this many comparisons an item.
  static constexpr u32 MOST_COMPARISONS = 16;

  // The buckets that are sorted together: those whose bits are from `lowest` to `highest`.
  struct Batch {
    Key lowest;
    Key highest;
    u32 shift;
    u32 scale;  // It is zero if not even one bucket fits.

    WW_DEVICE u32 bin_of(Key bits) const { return u32((bits - lowest) >> shift) * scale >> 16; }
  };

  struct Binned {
    union {
      Key keys[ROOM];
      Value values[Job::HAS_VALUES ? ROOM : 1];
    };
    u16 origins[Job::STABLE ? ROOM : 1];    // Where in the batch each key came from.
    alignas(WIDEST_ACCESS) u32 bins[BINS];  // A count, and later above it the next free slot.
    BlockScan<u64> scan;
    Batch batch;
  };

  union Shared {
    Binned binned;
    BlockPasses<Job, ITEMS> passes;
  };

  // The items that a batch took.
  struct Outcome {
    u64 len;
    Key unsorted_bits;  // Its keys can still differ up to the highest of these.
  };

  static WW_DEVICE void run(const Job& job, Shared& shared) {
    await_earlier_work();
    const Control& control = *reinterpret_cast<const Control*>(job.control.data);
    if (control.finish.top.is_empty()) return;
    const u64 stretches = div_ceil(job.len(), job.stretch_len);
    for (u64 stretch = block_index(); stretch < stretches; stretch += block_count()) {
      const u64 end = stretch + 1 < stretches ? job.bounds[stretch + 1] : job.len();
      for (u64 first = job.bounds[stretch]; first < end;) {
        const Outcome batch = sort_batch(job, shared.binned, control, first, end);
        block_barrier();
        if (batch.unsorted_bits != 0) {
          const u32 highest = job.digit_at(63 - leading_zeros(u64(batch.unsorted_bits)));
          shared.passes.sort(job, control.buckets_at, {first, batch.len},
                             control.finish.varying.up_to(highest));
        }
        first += batch.len;
      }
    }
  }

  static WW_DEVICE u32 own_slot(u32 row) { return row * BLOCK_THREADS + thread_index(); }

  static WW_DEVICE bool is_among(u32 row, u32 count) {
    return i32(row * BLOCK_THREADS) < i32(count - thread_index());
  }

  static WW_DEVICE u32 add(u32& bin, u32 amount) {
    return atomic_add<Order::Relaxed, Scope::Block>(&bin, amount);
  }

  static WW_DEVICE Batch batch_from(const Buckets<Job>& buckets, u64 first, u64 end) {
    const bool takes_all = end - first <= ROOM;
    const Key lowest = buckets.lowest_at(first);
    const Key last_seen = buckets.lowest_at(takes_all ? end - 1 : first + ROOM);
    if (!takes_all && last_seen == lowest) return {};
    const Key highest = takes_all ? last_seen | buckets.low_bits() : last_seen - 1;
    const u32 shift = max(64 - leading_zeros(u64(highest - lowest)), 16) - 16;
    return {lowest, highest, shift, (BINS << 16) / (u32((highest - lowest) >> shift) + 1)};
  }

  // Takes at least one bucket, and sorts what it takes if bins can do that.
  static WW_DEVICE Outcome sort_batch(const Job& job, Binned& shared, const Control& control,
                                      u64 first, u64 end) {
    const Buckets<Job> buckets(job, control.buckets_at, control.finish.top);
    const auto from = job.source(control.buckets_at, job.all());
    const u32 loaded = u32(min(end - first, ROOM));
    Key keys[ITEMS];
    load(in_global(from.keys) + first, loaded, keys);
    if (thread_index() == 0) shared.batch = batch_from(buckets, first, end);
    if (is_prefetcher()) {
      const u64 next = first + loaded;
      prefetch(Span<const Key>{from.keys, end}, next, u32(min(end - next, ROOM)));
      if (Job::HAS_VALUES) prefetch(Span<const Value>{from.values, end}, first, loaded);
    }
    WW_UNROLL
    for (u32 bin = 0; bin < BINS; bin += 4 * BLOCK_THREADS) {
      store_vector(shared.bins + bin + 4 * thread_index(), Vector<u32, 4>{});
    }
    block_barrier();
    const Batch batch = shared.batch;
    if (batch.scale == 0) return {buckets.end_of(first, end) - first, buckets.low_bits()};

    // Count the bins.
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      const Key bits = job.bits_of(keys[row]);
      if (is_among(row, loaded) && bits <= batch.highest) add(shared.bins[batch.bin_of(bits)], 1);
    }
    block_barrier();
    const Totals totals = place_bins(shared);
    const u32 count = totals.items;
    if (totals.comparisons > MOST_COMPARISONS * ROOM) {
      return {count, Key(batch.lowest ^ batch.highest)};
    }

    // Put the keys into their bins.
    const u32 own = opaque(thread_index());
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      if (!is_among(row, count)) break;
      const u32 slot = add(shared.bins[batch.bin_of(job.bits_of(keys[row]))], 1 << 16) >> 16;
      shared.keys[slot] = keys[row];
      if constexpr (Job::STABLE) shared.origins[slot] = u16(row * BLOCK_THREADS + own);
    }
    block_barrier();
    write_out(job, shared, batch, {first, count}, from.values + first);
    return {count, 0};
  }

  // Loads `count` items, and makes up the others.
  template <class T>
  static WW_DEVICE void load(const T* source, u32 count, T (&items)[ITEMS]) {
    const T* own = source + thread_index();
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      items[row] = is_among(row, count) ? own[row * BLOCK_THREADS] : T{};
    }
  }

  struct Totals {
    u32 items;
    u32 comparisons;
  };

  // Lays the bins out one after another. Ends with a block barrier.
  static WW_DEVICE Totals place_bins(Binned& shared) {
    u32* own = shared.bins + thread_index() * BINS_A_THREAD;
    Totals totals{};
    WW_UNROLL
    for (u32 first = 0; first < BINS_A_THREAD; first += 4) {
      const Vector<u32, 4> counts = load_vector<4>(own + first);
      WW_UNROLL
      for (u32 count : counts.items) {
        totals.items += count;
        totals.comparisons += count * count;
      }
    }
    const Scanned<u64> scanned = shared.scan.of_threads(bit_cast<u64>(totals), u64(0), Sum{});
    u32 start = bit_cast<Totals>(scanned.before).items;
    WW_UNROLL
    for (u32 first = 0; first < BINS_A_THREAD; first += 4) {
      Vector<u32, 4> bins = load_vector<4>(own + first);
      WW_UNROLL
      for (u32& bin : bins.items) {
        const u32 count = bin;
        bin |= start << 16;
        start += count;
      }
      store_vector(own + first, bins);
    }
    block_barrier();
    return bit_cast<Totals>(scanned.total);
  }

  // Where in the sorted batch the key in `slot` goes.
  static WW_DEVICE u32 place_in_bin(const Job& job, const Binned& shared, const Batch& batch,
                                    u32 slot) {
    const Key bits = job.bits_of(shared.keys[slot]);
    const auto tie_breaker = [&](u32 at) { return Job::STABLE ? shared.origins[at] : at; };
    const u32 own_tie_breaker = tie_breaker(slot);
    const u32 bin = shared.bins[batch.bin_of(bits)];
    const u32 end = bin >> 16;
    const u32 begin = end - (bin & 0xFFFF);
    u32 place = begin;
    WW_NO_UNROLL
    for (u32 other = begin; other < end; ++other) {
      const Key other_bits = job.bits_of(shared.keys[other]);
      const bool wins_tie = tie_breaker(other) < own_tie_breaker;
      place += (other_bits < bits) | ((other_bits == bits) & wins_tie);
    }
    return place;
  }

  static WW_DEVICE void write_out(const Job& job, Binned& shared, const Batch& batch, Extent extent,
                                  const Value* source) {
    const Columns<Key, Value> to = job.destination(Place::Result, extent);
    const u32 count = u32(extent.len);
    Value values[ITEMS];
    if constexpr (Job::HAS_VALUES) load(in_global(source), count, values);
    Slots<ITEMS> places;
    const u32 own = opaque(thread_index());
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      const u32 slot = row * BLOCK_THREADS + own;
      if (!is_among(row, count)) break;
      const u32 place = place_in_bin(job, shared, batch, slot);
      to.put_key(place, shared.keys[slot]);
      places.add(row, place);
    }

    // The values take over the keys' shared memory.
    if constexpr (Job::HAS_VALUES) {
      block_barrier();
      WW_UNROLL
      for (u32 row = 0; row < ITEMS; ++row) shared.values[own_slot(row)] = values[row];
      block_barrier();
      WW_UNROLL
      for (u32 row = 0; row < ITEMS; ++row) {
        if (!is_among(row, count)) break;
        to.put_value(places[row], shared.values[shared.origins[own_slot(row)]]);
      }
    }
  }
};

}  // namespace ww
