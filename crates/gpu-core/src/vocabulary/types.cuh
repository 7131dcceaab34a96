// The vocabulary's types and constants. Kernels include no toolkit or standard header.
#pragma once

namespace ww {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

// The 16-bit floats are only stored. Compute with `widen(x)`, and store with `narrow<T>(x)`.
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

// Stands for an operand that a kernel was built without, such as the values of a keys-only sort.
struct Nothing {};

template <class A, class B>
constexpr bool IS_SAME = false;
template <class A>
constexpr bool IS_SAME<A, A> = true;

template <bool CONDITION, class Then, class Else>
struct ChooseType {
  using Type = Then;
};
template <class Then, class Else>
struct ChooseType<false, Then, Else> {
  using Type = Else;
};
template <bool CONDITION, class Then, class Else>
using Choose = typename ChooseType<CONDITION, Then, Else>::Type;

// T, in a place where it must not be deduced.
template <class T>
using Exactly = Choose<true, T, void>;

// The unsigned integer with the size of T.
template <class T>
using Bits =
    Choose<sizeof(T) == 1, u8, Choose<sizeof(T) == 2, u16, Choose<sizeof(T) == 4, u32, u64>>>;

constexpr u32 WAVE_SIZE = WW_WAVE_SIZE;
constexpr u32 BLOCK_THREADS = WW_BLOCK_THREADS;
constexpr u32 BLOCK_WAVES = BLOCK_THREADS / WAVE_SIZE;

// One bit for each lane of a wave, lane 0 lowest.
using LaneMask = Choose<WAVE_SIZE == 64, u64, u32>;

// The threads for which an atomic operation is atomic and ordered.
enum class Scope { Block, Device, System };

// As in C++ and Rust.
enum class Order { Relaxed, Acquire, Release, AcqRel, SeqCst };

}  // namespace ww
