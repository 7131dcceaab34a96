//! Real compilations, which need NVRTC but no GPU.

use gpu_core::{Binary, Compiler, Error, KernelSpec, ParamField, ParamLayout, Result};
use gpu_cuda::Nvrtc;
use rstest::rstest;

const NO_PARAMS: ParamLayout = ParamLayout(&[]);

fn build(spec: &KernelSpec, params: ParamLayout, arch: &str) -> Result<Binary> {
    let (nvrtc, target) = (Nvrtc::load()?, gpu_cuda::target(arch)?);
    spec.program(params, &nvrtc, &target)?.build(&nvrtc, &target)
}

/// A kernel whose body is on line 5.
fn kernel(shared: &str, body: &str) -> KernelSpec {
    let source = format!(
        "struct Kernel {{
           struct Params {{}};
           struct Shared {{ {shared} }};
           static WW_DEVICE void run(const Params&, Shared&) {{
             {body}
           }}
         }};"
    );
    KernelSpec::new("Kernel", source, 256)
}

#[track_caller]
fn assert_mistake(result: Result<Binary>, text: &str) {
    let Err(Error::Compile { log, .. }) = result else { panic!("{result:?}") };
    assert!(log.contains(text), "{log}");
}

#[rstest]
#[case("sm_75", 2)]
#[case("sm_90a", 29_056)]
#[case("sm_120", 12_672)]
#[ignore = "needs NVRTC"]
fn the_whole_vocabulary_compiles(#[case] arch: &str, #[case] shared_words: u32) {
    let params = ParamLayout(&[
        ParamField { name: "words", size: 32, align: 8 },
        ParamField { name: "fault", size: 8, align: 8 },
    ]);
    let name = format!("Vocabulary<{shared_words}>");
    let spec = KernelSpec::new(name, include_str!("vocabulary.cu"), 256);
    let Binary { image, entry, shared_bytes, .. } =
        build(&spec, params, arch).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(shared_bytes, shared_words * 8);
    assert!(image.starts_with(b"\x7fELF"));
    assert!(image.windows(entry.len()).any(|window| window == entry.as_bytes()));
}

#[rstest]
#[ignore = "needs NVRTC"]
fn any_number_of_resident_blocks_compiles(#[values(5, 33, u32::MAX)] blocks: u32) {
    let binary = build(&kernel("", "").resident_blocks(blocks), NO_PARAMS, "sm_75");
    assert_eq!(binary.unwrap().shared_bytes, 1);
}

#[rstest]
#[case::undeclared("nonsense();", "kernel.cu(5): error")]
#[case::nul("\0", "NUL byte")]
#[case::assembler("asm volatile(\"nonsense;\");", "nonsense")]
#[ignore = "needs NVRTC"]
fn a_mistake_comes_back_with_the_log(#[case] body: &str, #[case] text: &str) {
    assert_mistake(build(&kernel("", body), NO_PARAMS, "sm_90a"), text);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_missing_return_is_a_mistake_from_version_13() {
    let body = "struct Own { static WW_DEVICE int one() { 1; } }; Own::one();";
    let result = build(&kernel("", body), NO_PARAMS, "sm_80");
    if Nvrtc::load().unwrap().identity().starts_with("NVRTC 12.") {
        assert_eq!(result.map(drop), Ok(()));
    } else {
        assert_mistake(result, "missing return");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_field_at_another_offset_is_a_mistake() {
    let params = ParamLayout(&[
        ParamField { name: "fault", size: 8, align: 8 },
        ParamField { name: "words", size: 32, align: 8 },
    ]);
    let spec = KernelSpec::new("Vocabulary<2>", include_str!("vocabulary.cu"), 32);
    assert_mistake(build(&spec, params, "sm_80"), "Params::fault has 8 bytes at offset 0");
}

#[test]
#[ignore = "needs NVRTC"]
fn too_much_shared_memory_is_refused() {
    let result = build(&kernel("char bytes[65537];", ""), NO_PARAMS, "sm_75");
    assert!(matches!(&result, Err(Error::Invalid(text)) if text.contains("65537")), "{result:?}");
}
