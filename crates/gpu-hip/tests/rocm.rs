//! The real ROCm, found through `ROCM_PATH`. No GPU is needed.

use gpu_core::{Binary, Compiler, Error, KernelSpec, ParamField, ParamLayout, Result, Target};
use gpu_hip::{HipDriver, HipRtc, target};
use object::{Object, ObjectSection, ObjectSymbol};
use rstest::rstest;

const VOCABULARY: &str = include_str!("../../gpu-cuda/tests/vocabulary.cu");
const WORDS: ParamField = ParamField { name: "words", size: 32, align: 8 };
const FAULT: ParamField = ParamField { name: "fault", size: 8, align: 8 };

fn build(spec: &KernelSpec, params: ParamLayout, target: &Target) -> Result<Binary> {
    let hiprtc = HipRtc::load()?;
    spec.program(params, &hiprtc, target)?.build(&hiprtc, target)
}

/// A kernel over the floats `x`, whose body is on line 6.
fn kernel(shared: &str, body: &str) -> KernelSpec {
    let source = format!(
        "using namespace ww;
         struct Kernel {{
           struct Params {{ Span<f32> words; }};
           struct Shared {{ {shared} }};
           static WW_DEVICE void run(const Params& params, Shared& shared) {{
             f32* x = params.words.data; {body}
           }}
         }};"
    );
    KernelSpec::new("Kernel", source, 256)
}

fn build_kernel(spec: &KernelSpec, arch: &str) -> Result<Binary> {
    build(spec, ParamLayout(&[WORDS]), &target(arch)?)
}

/// The bytes of a symbol in the code object of a kernel with `body`.
fn symbol_bytes(body: &str, arch: &str, name: &str) -> Vec<u8> {
    let binary = build_kernel(&kernel("", body), arch).unwrap_or_else(|error| panic!("{error}"));
    let file = object::File::parse(&*binary.image).unwrap();
    let symbol = file.symbol_by_name(name).unwrap();
    let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
    section.data_range(symbol.address(), symbol.size()).unwrap().unwrap().to_vec()
}

#[test]
#[ignore = "needs ROCm"]
fn every_symbol_resolves_and_an_absent_device_is_an_error() {
    let count = gpu_hip::device_count().unwrap();
    let Err(Error::NoDevice { device, reason, .. }) = HipDriver::open(count) else { panic!() };
    assert_eq!(device, format!("hip:{count}"));
    assert_eq!(reason.starts_with("ROCm sees no GPU"), count == 0, "{reason}");
}

#[test]
#[ignore = "needs ROCm"]
fn the_identity_names_the_installed_files() {
    let hiprtc = HipRtc::load().unwrap();
    let identity = hiprtc.identity();
    assert!(identity.contains("libhiprtc.so") && identity.contains("libamd_comgr"), "{identity}");
}

#[rstest]
#[ignore = "needs ROCm"]
fn the_whole_vocabulary_compiles(
    #[values(
        "gfx908",
        "gfx90a:sramecc+:xnack+",
        "gfx942",
        "gfx1030",
        "gfx1100",
        "gfx1151",
        "gfx1201"
    )]
    arch: &str,
) {
    let spec = KernelSpec::new("Vocabulary<8192>", VOCABULARY, 256);
    let binary = build(&spec, ParamLayout(&[WORDS, FAULT]), &target(arch).unwrap());
    let Binary { image, entry, shared_bytes, .. } =
        binary.unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(shared_bytes, 65_536);
    assert!(object::File::parse(&*image).unwrap().symbol_by_name(&entry).is_some());
}

#[rstest]
#[ignore = "needs ROCm"]
fn an_unknown_architecture_is_an_error(
    #[values("gfx9ff", "gfx9900", "gfx1100:xnack+")] arch: &str,
) {
    let result = build_kernel(&kernel("", ""), arch);
    let Err(Error::Missing { cause, .. }) = result else { panic!("{result:?}") };
    assert!(cause.ends_with(&format!("does not know {arch}")), "{cause}");
}

#[test]
#[ignore = "needs ROCm"]
fn gfx950_compiles_exactly_where_the_check_says_so() {
    let checked = HipRtc::load().unwrap().check(&target("gfx950").unwrap());
    assert_eq!(build_kernel(&kernel("char bytes[160 << 10];", ""), "gfx950").map(drop), checked);
}

#[rstest]
#[case("gfx90a -DX", 64, "not a supported AMD architecture")]
#[case("gfx1100", 64, "has waves of 32, not 64")]
#[ignore = "needs ROCm"]
fn a_target_made_by_hand_is_checked(#[case] arch: &str, #[case] wave: u32, #[case] text: &str) {
    let result = build(&kernel("", ""), ParamLayout(&[WORDS]), &Target::new(arch, wave));
    assert!(matches!(&result, Err(Error::Invalid(cause)) if cause.contains(text)), "{result:?}");
}

#[rstest]
#[ignore = "needs ROCm"]
fn only_fma_is_fused(#[values("gfx90a", "gfx1100")] arch: &str) {
    let code = |body| symbol_bytes(body, arch, "ww_entry");
    let fused = code("x[0] = fma(x[1], x[2], x[3]);");
    assert_eq!(code("{\n#pragma clang fp contract(on)\nx[0] = x[1] * x[2] + x[3]; }"), fused);
    assert_ne!(code("x[0] = x[1] * x[2] + x[3];"), fused);
}

/// The offsets and bits are those of the kernel descriptor in LLVM's guide to AMDGPU.
#[rstest]
#[case("gfx942", false)]
#[case("gfx1030", true)]
#[ignore = "needs ROCm"]
fn subnormals_are_kept_and_the_wave_is_the_targets(#[case] arch: &str, #[case] is_wave32: bool) {
    let descriptor = symbol_bytes("x[0] = x[1] * x[2];", arch, "ww_entry.kd");
    assert_eq!(descriptor[50] & 0xF, 0xF, "the subnormal modes");
    assert_eq!(descriptor[57] & 4 != 0, is_wave32);
}

#[rstest]
#[case::min_and_max("static_assert(min(1.0f, 2) + max(1, 2u) == 3);")]
#[case::no_annotation("struct Half { static f32 of(f32 x) { return x / 2; } }; *x = Half::of(*x);")]
#[ignore = "needs ROCm"]
fn what_compiles_on_the_other_backends_compiles(#[case] body: &str) {
    assert_eq!(build_kernel(&kernel("", body), "gfx90a").map(drop), Ok(()));
}

#[rstest]
#[ignore = "needs ROCm"]
fn any_number_of_resident_blocks_compiles(
    #[values(5, 33, u32::MAX)] blocks: u32,
    #[values("gfx90a", "gfx1100")] arch: &str,
) {
    let binary = build_kernel(&kernel("", "").resident_blocks(blocks), arch);
    assert_eq!(binary.unwrap().shared_bytes, 1);
}

#[rstest]
#[case::undeclared("nonsense();", "kernel.cu:6:")]
#[case::no_return("struct Own { static WW_DEVICE int one() { 1; } }; Own::one();", "return")]
#[case::nul("\0", "NUL byte")]
#[case::assembler("asm volatile(\"nonsense\");", "nonsense")]
#[ignore = "needs ROCm"]
fn a_mistake_comes_back_with_the_log(#[case] body: &str, #[case] text: &str) {
    let result = build_kernel(&kernel("", body), "gfx942");
    assert!(matches!(&result, Err(Error::Compile { log, .. }) if log.contains(text)), "{result:?}");
}

#[test]
#[ignore = "needs ROCm"]
fn too_much_shared_memory_is_refused() {
    let result = build_kernel(&kernel("char bytes[65537];", ""), "gfx90a");
    assert!(matches!(&result, Err(Error::Invalid(text)) if text.contains("65537")), "{result:?}");
}
