// What hipRTC gives the HIP prelude, made from the emulator's scheduler, which comes before this.

#define __device__
#define __global__
#define __launch_bounds__(threads, waves_per_simd_unit)

// Forced inlining would cost more time in the compiler than it saves in a run.
#define always_inline unused

// Together these turn the prelude's `extern __shared__` array into a function that points to one.
#define __shared__
#define ww_shared (*hip_double_shared())

unsigned char (*hip_double_shared())
    [] { return static_cast<unsigned char (*)[]>(ww_emu::position().shared_memory); }

// These stand for hipRTC's many globals of the same names, which kernels must not reach.
void fma(...) = delete;
void max(...) = delete;
void min(...) = delete;

namespace hip_double {

using ww_emu::Effect;
using ww_emu::u32;

struct Dimensions {
  u32 x;
};

enum Scope { WORKGROUP = 3, AGENT = 4, SYSTEM = 5 };

template <class Word>
Word* aligned(Word* word) {
  if (reinterpret_cast<ww_emu::u64>(word) % sizeof(Word) != 0)
    ww_emu::report("an atomic word is misaligned");
  return word;
}

// Replaces the word with `change` of it, and returns the old one. `if_same` is what it means when
// that changes nothing.
template <class Word, class Change>
Word update(Word* word, Effect if_same, Change change) {
  Word old = __atomic_load_n(aligned(word), __ATOMIC_RELAXED);
  while (change(old) != old && !__atomic_compare_exchange_n(word, &old, change(old), true,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  ww_emu::after_atomic(word, change(old) != old ? Effect::Wrote : if_same);
  return old;
}

template <class Word>
Word load(const Word* word) {
  return update(const_cast<Word*>(word), Effect::Polled, [](Word old) { return old; });
}

template <class Word>
bool compare_exchange(Word* word, Word* expected, Word value) {
  const Word wanted = *expected;
  *expected = update(word, Effect::Polled, [=](Word old) { return old == wanted ? value : old; });
  return *expected == wanted;
}

inline void refuse_over_pcie(int scope) {
  if (scope == SYSTEM) ww_emu::report("PCIe does not carry this atomic operation");
}

}  // namespace hip_double

#define threadIdx (hip_double::Dimensions{ww_emu::position().thread_index})
#define blockIdx (hip_double::Dimensions{ww_emu::position().block_index})
#define gridDim (hip_double::Dimensions{ww_emu::position().block_count})

#define __syncthreads ww_emu::block_barrier
#define __builtin_amdgcn_wave_barrier ww_emu::wave_barrier
#define __builtin_amdgcn_fence(order, scope) __atomic_thread_fence(order)
#define __builtin_amdgcn_s_sleep(cycles) ww_emu::pause()
#define __builtin_amdgcn_ds_bpermute(address, word) \
  int(ww_emu::shuffle(word, ww_emu::u32(address) / 4 % HIP_DOUBLE_WAVE_SIZE))

#if HIP_DOUBLE_WAVE_SIZE == 64
#define __builtin_amdgcn_ballot_w64 ww_emu::ballot
#else
#define __builtin_amdgcn_ballot_w32(vote) ww_emu::u32(ww_emu::ballot(vote))
#endif

#define __HIP_MEMORY_SCOPE_WORKGROUP hip_double::WORKGROUP
#define __HIP_MEMORY_SCOPE_AGENT hip_double::AGENT
#define __HIP_MEMORY_SCOPE_SYSTEM hip_double::SYSTEM

// `result` is an expression of `before`.
#define HIP_DOUBLE_UPDATE(word, if_same, result) \
  hip_double::update(word, ww_emu::Effect::if_same, [=](auto before) { return result; })
#define HIP_DOUBLE_ON_DEVICE(word, scope, result) \
  (hip_double::refuse_over_pcie(scope), HIP_DOUBLE_UPDATE(word, LeftAlone, result))

#define __hip_atomic_load(word, order, scope) hip_double::load(word)
#define __hip_atomic_store(word, value, order, scope) HIP_DOUBLE_UPDATE(word, Wrote, value)
#define __hip_atomic_exchange(word, value, order, scope) HIP_DOUBLE_UPDATE(word, Polled, value)
#define __hip_atomic_compare_exchange_strong(word, expected, value, success, failure, scope) \
  hip_double::compare_exchange(word, expected, value)
#define __hip_atomic_fetch_add(word, value, order, scope) \
  HIP_DOUBLE_UPDATE(word, Polled, before + value)
#define __hip_atomic_fetch_and(word, value, order, scope) \
  HIP_DOUBLE_ON_DEVICE(word, scope, (before & value))
#define __hip_atomic_fetch_or(word, value, order, scope) \
  HIP_DOUBLE_ON_DEVICE(word, scope, (before | value))
#define __hip_atomic_fetch_xor(word, value, order, scope) \
  HIP_DOUBLE_ON_DEVICE(word, scope, (before ^ value))
#define __hip_atomic_fetch_min(word, value, order, scope) \
  HIP_DOUBLE_ON_DEVICE(word, scope, (value < before ? value : before))
#define __hip_atomic_fetch_max(word, value, order, scope) \
  HIP_DOUBLE_ON_DEVICE(word, scope, (before < value ? value : before))

// Follows the program, and makes its `ww_entry` the emulator's kernel.
#define HIP_DOUBLE_EXPORT                                                                         \
  static void hip_double_run(const void* params) {                                                \
    ww_entry(*static_cast<const WwKernel::Params*>(params));                                      \
  }                                                                                               \
  WW_EMU_EXPORT(hip_double_run, HIP_DOUBLE_WAVE_SIZE, WW_BLOCK_THREADS, sizeof(WwKernel::Params), \
                sizeof(WwKernel::Shared))
