// What GPU compilers give users' expressions without an include.
namespace ww::user {

#define WW_EMU_MATH(name)                                       \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }

WW_EMU_MATH(sqrt)
WW_EMU_MATH(exp)
WW_EMU_MATH(log)
WW_EMU_MATH(sin)
WW_EMU_MATH(cos)
WW_EMU_MATH(tanh)
WW_EMU_MATH(fabs)
WW_EMU_MATH(floor)
WW_EMU_MATH(ceil)
inline float pow(float base, float exponent) { return __builtin_powf(base, exponent); }
inline double pow(double base, double exponent) { return __builtin_pow(base, exponent); }

#undef WW_EMU_MATH

}  // namespace ww::user
