// Scoped atomics in every memory order: `atomic_add<Order::Release, Scope::Device>(&word, 1)`.
//
// Words are 32- or 64-bit integers in global or shared memory. There are no float atomics, as their
// results depend on timing. Every function that changes a word, but for store, returns the old one.
#pragma once
#include "core/numbers.cuh"

namespace ww {

template <Order ORDER, Scope SCOPE>
WW_DEVICE void require_atomics() {
  static_assert(WW_HAS_ORDERED_ATOMICS || ORDER == Order::Relaxed,
                "this memory order needs the capability ordered_atomics");
  static_assert(WW_HAS_SYSTEM_ATOMICS || SCOPE != Scope::System,
                "this scope needs the capability system_atomics");
}

template <Order ORDER, Scope SCOPE = Scope::Device>
WW_DEVICE void fence() {
  require_atomics<ORDER, SCOPE>();
  if constexpr (ORDER != Order::Relaxed) backend::fence<ORDER, SCOPE>();
}

// Gives the relaxed operation in its lifetime the order ORDER, by fences before and after it.
template <Order ORDER, Scope SCOPE, class Word>
struct Ordering {
  static_assert((sizeof(Word) == 4 || sizeof(Word) == 8) && !IS_FLOAT<Word>,
                "atomics take 32- and 64-bit integers");

  WW_DEVICE Ordering() {
    require_atomics<ORDER, SCOPE>();
    if constexpr (ORDER == Order::SeqCst) fence<Order::SeqCst, SCOPE>();
    if constexpr (ORDER == Order::Release || ORDER == Order::AcqRel) fence<Order::Release, SCOPE>();
  }

  WW_DEVICE ~Ordering() {
    if constexpr (ORDER != Order::Relaxed && ORDER != Order::Release)
      fence<Order::Acquire, SCOPE>();
  }
};

template <Order ORDER = Order::Relaxed, Scope SCOPE = Scope::Device, class Word>
WW_DEVICE Word atomic_load(const Word* word) {
  static_assert(ORDER != Order::Release && ORDER != Order::AcqRel, "a load cannot release");
  const Ordering<ORDER, SCOPE, Word> ordering;
  return Word(backend::load<SCOPE>(reinterpret_cast<const Bits<Word>*>(word)));
}

template <Order ORDER = Order::Relaxed, Scope SCOPE = Scope::Device, class Word>
WW_DEVICE void atomic_store(Word* word, Exactly<Word> value) {
  static_assert(ORDER != Order::Acquire && ORDER != Order::AcqRel, "a store cannot acquire");
  const Ordering<ORDER, SCOPE, Word> ordering;
  backend::store<SCOPE>(reinterpret_cast<Bits<Word>*>(word), Bits<Word>(value));
}

// Stores `value` if the word holds `expected`.
template <Order ORDER = Order::Relaxed, Scope SCOPE = Scope::Device, class Word>
WW_DEVICE Word atomic_compare_exchange(Word* word, Exactly<Word> expected, Exactly<Word> value) {
  const Ordering<ORDER, SCOPE, Word> ordering;
  return Word(backend::compare_exchange<SCOPE>(reinterpret_cast<Bits<Word>*>(word),
                                               Bits<Word>(expected), Bits<Word>(value)));
}

// `Operand` is the type in which the backend does the operation: only min and max see the sign.
#define WW_ATOMIC_UPDATE(name, operation, Operand)                                            \
  template <Order ORDER = Order::Relaxed, Scope SCOPE = Scope::Device, class Word>            \
  WW_DEVICE Word name(Word* word, Exactly<Word> value) {                                      \
    const Ordering<ORDER, SCOPE, Word> ordering;                                              \
    return Word(backend::operation<SCOPE>(reinterpret_cast<Operand*>(word), Operand(value))); \
  }

WW_ATOMIC_UPDATE(atomic_exchange, exchange, Bits<Word>)
WW_ATOMIC_UPDATE(atomic_add, fetch_add, Bits<Word>)
WW_ATOMIC_UPDATE(atomic_and, fetch_and, Bits<Word>)
WW_ATOMIC_UPDATE(atomic_or, fetch_or, Bits<Word>)
WW_ATOMIC_UPDATE(atomic_xor, fetch_xor, Bits<Word>)
WW_ATOMIC_UPDATE(atomic_min, fetch_min, Word)
WW_ATOMIC_UPDATE(atomic_max, fetch_max, Word)

#undef WW_ATOMIC_UPDATE

}  // namespace ww
