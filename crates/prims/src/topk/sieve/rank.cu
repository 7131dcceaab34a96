// Sorts the candidates of `sieve.cuh`, and writes the results. A bucket reaches from a splitter up
// to the next, and its block reads all candidates, to take its own and count the better ones.
#include "prims/block/scan.cuh"
#include "prims/op.cuh"
#include "prims/topk/sieve/sieve.cuh"

namespace ww {

// A thread loads ITEMS candidates at a time.
template <class Less, u32 ITEMS>
struct RankBuckets {
  using Params = topk::Sieve<Less>;
  using Entry = typename Params::Entry;

  // What `sort_entries` takes.
  static constexpr u32 ROOM = 4 * BLOCK_THREADS;
  // For more entries, that is quicker than counting.
  static constexpr u32 MOST_COUNTED = 256;
  static_assert(MOST_COUNTED <= BLOCK_THREADS);

  struct Shared {
    Entry entries[2 * ROOM];
    BlockScan<Entry> splitter_scan;
    BlockScan<u32> scan;
    u32 taken;
    u64 left_out;  // A random one of the entries that found no room: its index, below a lot.
  };

  // The candidates, or all keys.
  struct Source {
    const Entry* listed;
    u32 len;
    Entry bound;  // It has all entries that beat this.

    WW_DEVICE Entry at(const Params& sieve, u32 index) const {
      return listed != nullptr ? listed[index] : sieve.entry_at(index);
    }
  };

  // The entries from `first` that beat `end`.
  struct Bucket {
    Entry first;
    Entry end;
  };

  static WW_DEVICE void run(const Params& sieve, Shared& shared) {
    await_earlier_work();
    const auto& problem = sieve.problem;
    const Range all{0, sieve.len()};
    if (all.size() > problem.first_rank) rank_buckets(sieve, shared, problem.wanted(all));
    problem.report_len();
    if (all.size() > 0 || problem.is_flat) {
      problem.pad(0, all, block_index() * BLOCK_THREADS + thread_index(),
                  block_count() * BLOCK_THREADS);
    }
  }

  static WW_DEVICE void rank_buckets(const Params& sieve, Shared& shared, u64 wanted) {
    for (u32 index = block_index(); index <= sieve.splitter_count; index += block_count()) {
      const Source source = source_of(sieve, wanted);
      const Entry end = splitter(sieve, index), other = splitter(sieve, thread_index());
      if (source.bound < end) continue;
      // Of equal splitters, the first has the bucket.
      const bool is_before = thread_index() < index ? !(end < other) : other < end;
      const bool counts = is_before && thread_index() < sieve.splitter_count;
      const auto later = [](Entry a, Entry b) { return max(a, b); };
      const Entry first = shared.splitter_scan.reduce(counts ? other : Entry{0, 0}, later);
      write_results(sieve, shared, source, {first, end});
      block_barrier();
    }
  }

  static WW_DEVICE Source source_of(const Params& sieve, u64 wanted) {
    const Source listed{sieve.candidates().data, sieve.candidate_count(), sieve.bound()};
    if (wanted <= listed.len && listed.len <= sieve.candidates().capacity) return listed;
    return {nullptr, sieve.len(), Entry::worst()};
  }

  // The last bucket has no splitter to end it.
  static WW_DEVICE Entry splitter(const Params& sieve, u32 index) {
    return index < sieve.splitter_count ? sieve.splitters()[index] : Entry::worst();
  }

  // A bucket that is too large is cut at random, and done piece by piece.
  static WW_DEVICE void write_results(const Params& sieve, Shared& shared, const Source& source,
                                      Bucket bucket) {
    const auto& problem = sieve.problem;
    Bucket piece = bucket;
    for (u32 round = 0; piece.first < piece.end; ++round) {
      block_barrier();
      if (thread_index() == 0) {
        shared.taken = 0;
        shared.left_out = ~u64(0);
      }
      block_barrier();
      const u32 better = shared.scan.reduce(take(sieve, shared, source, piece, round), Sum{});
      if (better >= problem.k) return;
      const u32 count = shared.taken;
      if (count > 0 && better + count > problem.first_rank) {
        if (count > ROOM) {
          const Entry cut = source.at(sieve, u32(shared.left_out));
          // A cut at the first entry would leave nothing, and the same one may be left out again.
          piece.end = piece.first < cut ? cut : shared.entries[0];
          continue;
        }
        if (count <= MOST_COUNTED) {
          write_by_counting(sieve, shared, better, count);
        } else {
          write_sorted(sieve, shared, better, count);
        }
      }
      piece = {piece.end, bucket.end};
    }
  }

  // A thread counts the entries before its own while its item is on the way from memory.
  static WW_DEVICE void write_by_counting(const Params& sieve, const Shared& shared, u32 better,
                                          u32 count) {
    if (thread_index() >= count) return;
    const Entry own = shared.entries[thread_index()];
    const auto found = sieve.problem.find(Range{0, sieve.len()}, own.position);
    u32 rank = better;
    for (u32 other = 0; other < count; ++other) rank += shared.entries[other] < own;
    if (rank < sieve.problem.k) sieve.problem.write(0, rank, found);
  }

  static WW_DEVICE void write_sorted(const Params& sieve, Shared& shared, u32 better, u32 count) {
    const auto& problem = sieve.problem;
    const Entry* sorted = topk::sort_entries<ROOM>(shared.entries, count);
    WW_NO_UNROLL
    for (u32 i = thread_index(); i < min(u64(count), problem.k - better); i += BLOCK_THREADS) {
      problem.write(0, Range{0, sieve.len()}, better + i, sorted[i].position);
    }
  }

  // Takes the entries of `piece`, and gives this thread's count of those before it.
  static WW_DEVICE u32 take(const Params& sieve, Shared& shared, const Source& source, Bucket piece,
                            u32 round) {
    u32 better = 0;
    WW_NO_UNROLL
    for (u32 first = thread_index(); first < source.len; first += ITEMS * BLOCK_THREADS) {
      u32 inside = 0;
      const auto compare = [&](auto entry_at) {
        WW_UNROLL
        for (u32 i = 0; i < ITEMS; ++i) {
          const Entry entry = entry_at(first + i * BLOCK_THREADS);
          if (entry < piece.first) {
            ++better;
          } else if (entry < piece.end) {
            inside |= 1 << i;
          }
        }
      };
      if (source.listed == nullptr) {
        compare([&](u32 i) { return i < source.len ? sieve.entry_at(i) : Entry::worst(); });
      } else if (first + (ITEMS - 1) * BLOCK_THREADS >= source.len) {
        compare([&](u32 i) { return i < source.len ? source.listed[i] : Entry::worst(); });
      } else {
        compare([&](u32 i) { return source.listed[i]; });
      }
      WW_NO_UNROLL
      for (; inside != 0; inside &= inside - 1) {
        const u32 index = first + popcount(~inside & (inside - 1)) * BLOCK_THREADS;
        const u32 slot = atomic_add<Order::Relaxed, Scope::Block>(&shared.taken, 1);
        if (slot < ROOM) {
          shared.entries[slot] = source.at(sieve, index);
        } else {
          const u64 lot = topk::random_bits(~sieve.seed, round, index) << 32;
          atomic_min<Order::Relaxed, Scope::Block>(&shared.left_out, lot | index);
        }
      }
    }
    return better;
  }
};

}  // namespace ww
