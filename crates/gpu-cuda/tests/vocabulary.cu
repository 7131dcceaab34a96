// Uses every word of the vocabulary. It is only compiled, never run.
using namespace ww;

template <Order ORDER, Scope SCOPE, class Word>
WW_DEVICE Word use_atomics(Word* word, Word value) {
  if constexpr (ORDER != Order::Release && ORDER != Order::AcqRel) {
    value += atomic_load<ORDER, SCOPE>(word);
  }
  if constexpr (ORDER != Order::Acquire && ORDER != Order::AcqRel) {
    atomic_store<ORDER, SCOPE>(word, value);
  }
  fence<ORDER, SCOPE>();
  value = atomic_compare_exchange<ORDER, SCOPE>(word, value, 1);
  value = atomic_exchange<ORDER, SCOPE>(word, value);
  value = atomic_add<ORDER, SCOPE>(word, value);
  value = atomic_and<ORDER, SCOPE>(word, value);
  value = atomic_or<ORDER, SCOPE>(word, value);
  value = atomic_xor<ORDER, SCOPE>(word, value);
  value = atomic_min<ORDER, SCOPE>(word, value);
  return atomic_max<ORDER, SCOPE>(word, value);
}

template <Scope SCOPE, class Word>
WW_DEVICE Word use_orders(Word* word, Word value) {
  value = use_atomics<Order::Relaxed, SCOPE>(word, value);
  value = use_atomics<Order::Acquire, SCOPE>(word, value);
  value = use_atomics<Order::Release, SCOPE>(word, value);
  value = use_atomics<Order::AcqRel, SCOPE>(word, value);
  return use_atomics<Order::SeqCst, SCOPE>(word, value);
}

template <class Word>
WW_DEVICE u64 use_scopes(u64* global, u64* shared, Word value) {
  value = use_orders<Scope::Block>(reinterpret_cast<Word*>(shared), value);
  value = use_orders<Scope::Block>(reinterpret_cast<Word*>(global), value);
  value = use_orders<Scope::Device>(reinterpret_cast<Word*>(global), value);
  return use_orders<Scope::System>(reinterpret_cast<Word*>(global), value);
}

WW_DEVICE u64 use_threads(u64 value) {
  value += block_index() + block_count() + wave_index() + lanes_below();
  WW_NO_UNROLL
  for (u32 round = 0; round < 3; ++round) pause();
  block_barrier();
  wave_barrier();
  value += shuffle(value, 3) + shuffle_up(u8(value), 1) + shuffle_down(u16(value), 2);
  return value + highest_lane(match<5>(u32(value))) + ballot(value > 7);
}

WW_DEVICE u64 use_numbers(u64 bits) {
  static_assert(min(3u, 4u) == 3 && max(3u, 4u) == 4 && div_ceil(7u, 2u) == 4);
  const f32 single = fma(widen(from_bits<f16>(bits)), widen(from_bits<bf16>(bits)), 1.0f);
  const f64 wide = fma(from_bits<f64>(bits), 2.0, f64(single));
  const auto count = [](auto word) { return popcount(word) + leading_zeros(word); };
  return count(bits) + count(u32(bits)) + narrow<f16>(single).bits + narrow<bf16>(single).bits +
         is_nan(wide);
}

template <class T>
WW_DEVICE u32 use_pairs(u32 pair) {
  const f32 first = widen_half<T>(pair, 0), second = widen_half<T>(pair, 1);
  const u32 codes = make_pair(narrow_to_float8<4>(first, 1), narrow_to_float8<5>(2, second));
  return fma_pair<T>(narrow_pair<T>(second, first), min_pair<T>(pair, 1), max_pair<T>(pair, codes));
}

template <u32 SHARED_WORDS>
struct Vocabulary {
  struct Params {
    Span<u64> words;
    FaultFlag fault;
  };
  struct Shared {
    u64 words[SHARED_WORDS];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    u64* global = params.words.data;
    if (!params.words.is_present()) params.fault.raise(Fault::OutputTooSmall);
    store_vector(shared.words, load_vector<2>(global));
    u64 value = use_numbers(use_threads(params.words.size()));
    value += use_pairs<f16>(u32(value)) + use_pairs<bf16>(u32(value));
    value = use_scopes(global, shared.words, u32(value));
    value = use_scopes(global, shared.words, i32(value));
    value = use_scopes(global, shared.words, i64(value));
    params.words[thread_index()] = use_scopes(global, shared.words, value);
  }
};
