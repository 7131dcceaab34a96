// The segments that are too long for their teams, which one launch leaves to the next.
//
// Each block of the first launch writes a list, so no memory has to be zeroed before it. The second
// lays the items of all lists end to end. Their order depends on the segments' sizes alone.
#pragma once
#include "prims/block/merge_path.cuh"
#include "prims/block/scan.cuh"

namespace ww {

struct Listed {
  u64 segment;
  u64 end;  // The items of this segment and of those listed before it.
};

// A Rust `BacklogParam`. Its spans are empty if no segment can be too long.
struct Backlog {
  Span<u64> sizes;       // The items in each list.
  Span<Listed> entries;  // BLOCK_THREADS for each list. Those of an empty one are not written.
  u64 longest_kept;      // Longer segments are listed.
  // For each share, the finished parts of the segment that starts in it and goes on.
  Span<u32> arrivals;
};

// Lives in shared memory. The backlog is mostly empty, and this finds that out sooner than a scan.
class BlockVote {
 public:
  // All lanes of a wave pass the same. It has a block barrier.
  WW_DEVICE bool any(bool holds) {
    if (lane_index() == 0) votes_[wave_index()] = holds;
    block_barrier();
    return ballot(votes_[lane_index() % BLOCK_WAVES]) != 0;
  }

 private:
  bool votes_[BLOCK_WAVES];
};

// Writes a block's list. Whole waves call its methods, with the same arguments in every lane.
class BacklogWriter {
 private:
  struct Amount {
    u64 entries;
    u64 items;
  };

 public:
  struct Shared {
    Listed entries[BLOCK_WAVES][WAVE_SIZE];
    BlockVote vote;
    BlockScan<Amount> scan;
  };

  WW_DEVICE BacklogWriter(const Backlog& backlog, Shared& shared)
      : backlog_(backlog), shared_(shared) {
    WW_NO_UNROLL
    for (u32 share = block_index() * BLOCK_THREADS + thread_index();
         share < backlog.arrivals.capacity; share += block_count() * BLOCK_THREADS) {
      backlog.arrivals[share] = 0;
    }
    if (thread_index() == 0 && backlog.sizes.capacity > 0) backlog.sizes[block_index()] = 0;
  }

  // Lists a segment if it is long and there is room. The last places are for the longest ones.
  WW_DEVICE bool takes(u64 segment, u64 size) {
    const u32 scale = count_ < WAVE_SIZE / 4 * 3 ? 1 : 8;
    if (size <= backlog_.longest_kept * scale || count_ == WAVE_SIZE) return false;
    items_ += size;
    if (lane_index() == count_) shared_.entries[wave_index()][count_] = {segment, items_};
    ++count_;
    return true;
  }

  // The whole block calls this. Of waves that took the same segments, only one `counts`.
  WW_DEVICE void publish(bool counts) const {
    if (backlog_.sizes.capacity == 0 || !shared_.vote.any(count_ > 0)) return;
    const auto add = [](Amount left, Amount right) {
      return Amount{left.entries + right.entries, left.items + right.items};
    };
    const Amount own = counts ? Amount{count_, items_} : Amount{};
    const auto [before, total] = shared_.scan.of_waves(own, Amount{}, add);
    if (thread_index() == 0) backlog_.sizes[block_index()] = total.items;

    const u64 first = u64(block_index()) * BLOCK_THREADS;
    if (lane_index() < own.entries) {
      const Listed listed = shared_.entries[wave_index()][lane_index()];
      backlog_.entries[first + before.entries + lane_index()] = {listed.segment,
                                                                 before.items + listed.end};
    }
    if (thread_index() >= total.entries) backlog_.entries[first + thread_index()] = {};
  }

 private:
  const Backlog& backlog_;
  Shared& shared_;
  u32 count_ = 0;
  u64 items_ = 0;
};

// Lives in shared memory.
class BacklogReader {
 public:
  // The whole block calls this first. It gives the items of all lists.
  WW_DEVICE u64 open(const Backlog& backlog) {
    expect(backlog.sizes.capacity <= MOST_LISTS, "the backlog has too many lists");
    const u32 first = thread_index() * OWN_LISTS;
    u64 ends[OWN_LISTS];
    u64 own = 0;
    WW_UNROLL
    for (u32 i = 0; i < OWN_LISTS; ++i) {
      own += first + i < backlog.sizes.capacity ? backlog.sizes[first + i] : 0;
      ends[i] = own;
    }
    if (!vote_.any(ballot(own != 0) != 0)) return 0;
    const auto [before, total] = scan_.of_threads(own, 0, [](u64 a, u64 b) { return a + b; });
    WW_UNROLL
    for (u32 i = 0; i < OWN_LISTS; ++i) ends_[first + i] = before + ends[i];
    block_barrier();
    return total;
  }

  // The segment that has an item of the backlog, with its end among all lists. Waves call this.
  WW_DEVICE Listed find(const Backlog& backlog, u64 item) const {
    const u32 list = partition_point(0u, MOST_LISTS, [&](u32 i) { return ends_[i] <= item; });
    const u64 start = list == 0 ? 0 : ends_[list - 1];
    for (u32 entry = list * BLOCK_THREADS + lane_index();; entry += WAVE_SIZE) {
      const Listed own = backlog.entries[entry];
      const LaneMask later = ballot(start + own.end > item);
      if (later == 0) continue;
      return shuffle(Listed{own.segment, start + own.end}, highest_lane(later & ~(later - 1)));
    }
  }

 private:
  // As in `tuning/segments.rs`.
  static constexpr u32 MOST_LISTS = 1024;
  static constexpr u32 OWN_LISTS = MOST_LISTS / BLOCK_THREADS;

  BlockVote vote_;
  BlockScan<u64> scan_;
  u64 ends_[MOST_LISTS];
};

}  // namespace ww
