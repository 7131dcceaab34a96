// Counts the samples of a histogram. Waves take pieces of rows in turn, with no barrier between.
#include "prims/block/tile.cuh"
#include "prims/histogram/binner.cuh"

namespace ww {

// A pixel is CHANNELS samples. A block keeps COUNTERS in shared memory; with none, it adds straight
// to the counts. Bytes are counted by value, and put into bins only at the end.
template <class T, u32 CHANNELS, u32 COUNTERS>
struct CountSamples {
  static constexpr bool COUNTS_VALUES = sizeof(T) == 1;
  static constexpr u32 BYTE_VALUES = 256;
  // A lane loads GROUPS of LEN pixels at a time, each group as CHANNELS vectors.
  static constexpr u32 LEN = WIDEST_LEN<T>;
  static constexpr u32 GROUPS = CHANNELS < 4 ? 4 / CHANNELS : 1;
  static constexpr u32 PIECE_PIXELS = GROUPS * WAVE_SIZE * LEN;
  // The pieces of a wave that cannot overflow a counter, with the pixels that lead up to them.
  static constexpr u64 PIECES_IN_ROUND = ~0u / (BLOCK_WAVES * (PIECE_PIXELS + LEN));

  struct Params {
    Span<const T> samples;
    u64 width;  // In pixels.
    u64 height;
    u64 row_stride;  // In samples.
    u32 active;      // A bit for each channel that has a binner.
    u32 slots;       // The bins, or the byte values, of all channels.
    // Each slot has this many counters side by side, a power of two. With one for each bank, the
    // lanes of a wave never collide.
    u32 copies;
    Span<const u64> binners;
    Span<const Bits<T>> thresholds;
    Span<u32> counts;  // Zeroed. Its capacity is in counts, of `count_words` words each.
    u32 count_words;
  };

  struct Shared {
    u32 counters[COUNTERS > 0 ? COUNTERS : 1];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    clear(params, shared);
    await_earlier_work();
    const u64 len = params.samples.size();
    const u64 row_pieces = div_ceil(min(params.width, len / CHANNELS), PIECE_PIXELS);
    const u64 pieces = row_pieces * min(params.height, div_ceil(len, params.row_stride));
    const u64 waves = u64(block_count()) * BLOCK_WAVES;
    const u64 round = waves * PIECES_IN_ROUND;
    for (u64 first = block_index(); first < pieces; first += round) {
      const u64 end = min(first + round, pieces);
      // Neighbouring pieces go to different blocks, so that few pieces spread over all.
      for (u64 piece = first + u64(wave_index()) * block_count(); piece < end; piece += waves) {
        const u64 row = piece < row_pieces ? 0 : piece / row_pieces;
        const u64 row_start = row * params.row_stride;
        const u64 width = min(params.width, (len - row_start) / CHANNELS);
        count_piece(params, shared, &params.samples[row_start], width, piece - row * row_pieces);
      }
      flush(params, shared);
      if (end < pieces) clear(params, shared);
    }
  }

  // Pieces start where the row is first aligned, and the first also takes the pixels before that.
  static WW_DEVICE void count_piece(const Params& params, Shared& shared, const T* row, u64 width,
                                    u64 piece) {
    const u64 first = min(pixels_to_alignment(row) + piece * PIECE_PIXELS, width);
    const u32 count = u32(min(width - first, PIECE_PIXELS));
    const T* pixels = row + first * CHANNELS;
    const u32 wide = is_vector_aligned<LEN>(pixels) ? count / LEN * LEN : 0;
    if (wide == PIECE_PIXELS) {
      count_wide<GROUPS>(params, shared, pixels);
    } else {
      // These loads wait for each other.
      if (lane_index() == 0) prefetch(Span<const T>{pixels, count * CHANNELS}, 0, count * CHANNELS);
      WW_NO_UNROLL
      for (u32 done = 0; done + lane_index() * LEN < wide; done += WAVE_SIZE * LEN) {
        count_wide<1>(params, shared, pixels + done * CHANNELS);
      }
    }

    const u32 lead = piece == 0 ? u32(first) : 0;
    const u32 singles = lead + count - wide;
    if (singles > 0) count_singly(params, shared, pixels - lead * CHANNELS, singles, lead, wide);
  }

  // Solves `start + pixels * CHANNELS = 0` modulo LEN, if that can be done.
  static WW_DEVICE u32 pixels_to_alignment(const T* row) {
    constexpr u32 EVEN = CHANNELS & (0 - CHANNELS);
    constexpr u32 ODD = CHANNELS / EVEN;
    constexpr u32 INVERSE_OF_ODD = ODD * ODD * ODD;  // Modulo 16.
    const u32 start = u32(reinterpret_cast<u64>(row) / sizeof(T));
    return (0 - start) % LEN / EVEN * INVERSE_OF_ODD % LEN;
  }

  template <u32 GROUP_COUNT>
  static WW_DEVICE void count_wide(const Params& params, Shared& shared, const T* pixels) {
    // Narrow samples stay packed, or each would take a register of its own.
    using Words = AlignedWords<WIDEST_ACCESS>;
    Words loaded[GROUP_COUNT][CHANNELS];
    WW_UNROLL
    for (u32 group = 0; group < GROUP_COUNT; ++group) {
      const T* own = pixels + (group * WAVE_SIZE + lane_index()) * LEN * CHANNELS;
      WW_UNROLL
      for (u32 part = 0; part < CHANNELS; ++part) {
        loaded[group][part] = bit_cast<Words>(load_vector<LEN>(own + part * LEN));
      }
    }
    WW_UNROLL
    for (u32 channel = 0; channel < CHANNELS; ++channel) {
      with_counter(params, shared, channel, [&](auto count) {
        WW_UNROLL
        for (u32 pixel = 0; pixel < GROUP_COUNT * LEN; ++pixel) {
          const u32 index = pixel % LEN * CHANNELS + channel;
          count(bit_cast<Vector<T, LEN>>(loaded[pixel / LEN][index / LEN])[index % LEN]);
        }
      });
    }
  }

  // Counts `len` pixels, and leaves out `skipped` others after the first `lead`.
  static WW_DEVICE void count_singly(const Params& params, Shared& shared, const T* pixels, u32 len,
                                     u32 lead, u32 skipped) {
    WW_NO_UNROLL
    for (u32 channel = 0; channel < CHANNELS; ++channel) {
      with_counter(params, shared, channel, [&](auto count) {
        for (u32 pixel = lane_index(); pixel < len; pixel += WAVE_SIZE) {
          count(pixels[(pixel < lead ? pixel : pixel + skipped) * CHANNELS + channel]);
        }
      });
    }
  }

  // If `channel` is active, calls `visit(count)`, where `count(sample)` counts one of its samples.
  template <class Visit>
  static WW_DEVICE void with_counter(const Params& params, Shared& shared, u32 channel,
                                     Visit visit) {
    if ((params.active >> channel & 1) == 0) return;
    const auto count_slot = [&](u32 slot) {
      if constexpr (COUNTERS == 0) {
        add_to_count(params, slot, 1);
      } else {
        u32* own_copy = shared.counters + (thread_index() & (params.copies - 1));
        atomic_add<Order::Relaxed, Scope::Block>(own_copy + slot * params.copies, 1);
      }
    };
    if constexpr (COUNTS_VALUES) {
      visit([&](T sample) { count_slot(channel * BYTE_VALUES + u8(sample)); });
    } else {
      const Binner<T> binner = binner_of(params, channel);
      binner.with_method(params.thresholds, [&](auto find_bin) {
        visit([&](T sample) {
          const u32 bin = find_bin(sample);
          if (bin < binner.bins) count_slot(binner.first_count + bin);
        });
      });
    }
  }

  static WW_DEVICE void clear(const Params& params, Shared& shared) {
    if constexpr (COUNTERS > 0) {
      expect(params.slots * params.copies <= COUNTERS, "a histogram has too few counters");
      for (u32 i = thread_index(); i < params.slots * params.copies; i += BLOCK_THREADS) {
        shared.counters[i] = 0;
      }
      block_barrier();
    }
  }

  // Adds up the copies. Each thread starts at another one, to stay in its own bank.
  static WW_DEVICE void flush(const Params& params, Shared& shared) {
    if constexpr (COUNTERS > 0) {
      block_barrier();
      for (u32 slot = thread_index(); slot < params.slots; slot += BLOCK_THREADS) {
        u32 sum = 0;
        for (u32 copy = 0; copy < params.copies; ++copy) {
          sum += shared.counters[slot * params.copies + ((copy + slot) & (params.copies - 1))];
        }
        if (sum != 0) add_slot(params, slot, sum);
      }
      block_barrier();
    }
  }

  static WW_DEVICE void add_slot(const Params& params, u32 slot, u32 sum) {
    if constexpr (COUNTS_VALUES) {
      const Binner<T> binner = binner_of(params, slot / BYTE_VALUES);
      binner.with_method(params.thresholds, [&](auto find_bin) {
        const u32 bin = find_bin(from_bits<T>(slot));
        if (bin < binner.bins) add_to_count(params, binner.first_count + bin, sum);
      });
    } else {
      add_to_count(params, slot, sum);
    }
  }

  static WW_DEVICE void add_to_count(const Params& params, u32 index, u32 amount) {
    expect(index < params.counts.capacity, "a bin is out of its histogram's bounds");
    if (params.count_words == 1) {
      atomic_add(params.counts.data + index, amount);
    } else {
      atomic_add(reinterpret_cast<u64*>(params.counts.data) + index, amount);
    }
  }

  static WW_DEVICE Binner<T> binner_of(const Params& params, u32 channel) {
    const u64* words = &params.binners[channel * Binner<T>::SCRATCH_WORDS];
    return *reinterpret_cast<const Binner<T>*>(words);
  }
};

}  // namespace ww
