// The conformance kernels: every part of the vocabulary that a prelude defines.
using namespace ww;

// Each thread writes one record. `vocabulary.rs` lists what the fields must be.
struct Threads {
  static constexpr u32 FIELDS = 12;

  struct Params {
    Span<u64> records;
  };

  struct Shared {
    alignas(WIDEST_ACCESS) u8 bytes[BLOCK_THREADS * 16];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const u32 thread = thread_index();
    const u64 tag = u64(thread) << 40 | thread;
    u64* record = &params.records[(u64(block_index()) * BLOCK_THREADS + thread) * FIELDS];
    *record++ = block_count();
    *record++ = wave_index() * 100 + lane_index();
    *record++ = shuffle(tag, WAVE_SIZE - 1 - lane_index());
    *record++ = shuffle_up(u8(thread), 3);
    *record++ = shuffle_down(Vector<u16, 3>{1, 2, u16(thread)}, 1)[2];
    *record++ = ballot(lane_index() % 3 == 0);
    *record++ = match<3>(thread % 5 + 8 * thread);
    *record++ = popcount(lanes_below()) * 100 + highest_lane(lanes_below() | 1);
    *record++ = popcount(tag) * 10000 + leading_zeros(tag) * 100 + leading_zeros(thread);

    // Read a wave-mate's store after a wave barrier, and another wave's after a block barrier.
    Vector<u8, 16> own{};
    own[15] = u8(thread);
    store_vector(shared.bytes + 16 * thread, own);
    wave_barrier();
    *record++ = load_vector<16>(shared.bytes + 16 * (thread ^ 1))[15];
    block_barrier();
    *record++ = shared.bytes[16 * (BLOCK_THREADS - 1 - thread) + 15];

    // (1 + 2^-12)^2 - 1 keeps its last term only if it is fused.
    const f32 factor = 1.0f + f32(block_count()) / 8192;
    const f32 fused = ww::fma(factor, factor, -1.0f);
    *record++ = u64(bit_cast<u32>(fused)) << 32 | bit_cast<u32>(factor * factor - 1.0f);
  }
};

template <class From, class To>
struct Convert {
  struct Params {
    Span<const From> input;
    Span<To> output;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    for (u64 i = first; i < params.input.size(); i += u64(block_count()) * BLOCK_THREADS) {
      params.output[i] = narrow<To>(widen(params.input[i]));
    }
  }
};

// All threads update the same words. With Block scope there is one block.
template <class Word, Order ORDER, Scope SCOPE>
struct Atomics {
  static constexpr Order LOAD = ORDER == Order::Release  ? Order::Relaxed
                                : ORDER == Order::AcqRel ? Order::Acquire
                                                         : ORDER;
  static constexpr Order STORE = ORDER == Order::Acquire  ? Order::Relaxed
                                 : ORDER == Order::AcqRel ? Order::Release
                                                          : ORDER;

  struct Params {
    Span<Word> words;
  };

  struct Shared {
    Word count;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    Word* words = params.words.data;
    const Word thread = block_index() * BLOCK_THREADS + thread_index();
    const Word bit = Word(Bits<Word>(1) << thread % (8 * sizeof(Word)));
    atomic_add<ORDER, SCOPE>(&words[0], thread);
    atomic_min<ORDER, SCOPE>(&words[1], thread - 5);
    atomic_max<ORDER, SCOPE>(&words[2], thread - 5);
    if (thread % 2 == 0) atomic_or<ORDER, SCOPE>(&words[3], bit);
    if (thread % 2 == 0) atomic_and<ORDER, SCOPE>(&words[4], ~bit);
    atomic_xor<ORDER, SCOPE>(&words[5], thread + 1);

    // Exchanges hand every value on exactly once: the last stays, and the others are summed.
    atomic_add<ORDER, SCOPE>(&words[7], atomic_exchange<ORDER, SCOPE>(&words[6], thread));

    Word seen = atomic_load<LOAD, SCOPE>(&words[8]);
    while (true) {
      const Word found = atomic_compare_exchange<ORDER, SCOPE>(&words[8], seen, seen + 3);
      if (found == seen) break;
      seen = found;
    }

    if (thread_index() == 0) atomic_store<STORE, Scope::Block>(&shared.count, 0);
    block_barrier();
    atomic_add<ORDER, Scope::Block>(&shared.count, 1);
    block_barrier();
    atomic_store<STORE, SCOPE>(&words[9], atomic_load<LOAD, Scope::Block>(&shared.count));
  }
};

// Each block waits for the one that started before it, and continues its plain data.
template <Order TAKE, Order GIVE>
struct Relay {
  struct Params {
    Span<u64> words;  // The ticket, the blocks that have finished, and a sum for each.
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    if (thread_index() != 0) return;
    const u64 turn = atomic_add(&params.words[0], 1);
    while (atomic_load<TAKE>(&params.words[1]) != turn) pause();
    params.words[2 + turn] = turn == 0 ? 0 : params.words[1 + turn] + turn;
    atomic_store<GIVE>(&params.words[1], turn + 1);
  }
};
