//! Planted bugs, which show that `cargo xtask test --sanitize` would catch their like.

use std::env;
use std::process::Command;

use warpwave::kernel::{Kernel, KernelSpec, Work, kernel_params};

use crate::support::*;

const TEST: &str = "abuse::sanitizers::planted_bugs_are_reported_under_sanitizers";

/// Has a child process commit the bug with this number, as a report ends the process.
const BUG_VARIABLE: &str = "WARPWAVE_TEST_BUG";

/// A statement that is sound if `excess` is 0, and what the report says if it is 1.
const BUGS: [(&str, &str); 10] = [
    ("result = bytes[12 + excess];", "AddressSanitizer: use-after-poison"),
    ("bytes[-excess] = 0;", "AddressSanitizer: use-after-poison"),
    ("result = hidden(shared.last)[2 + excess];", "AddressSanitizer: use-after-poison"),
    ("result = shared.first[2 + excess];", "index 3 out of bounds"),
    ("u32 own[3] = {}; block_barrier(); result = hidden(own)[2 + excess];", "stack-buffer-over"),
    ("result = 1u << (31 + excess);", "shift exponent 32 is too large"),
    ("result = 0x7FFFFFFF + excess;", "signed integer overflow"),
    ("result = 7 / (1 - excess);", "division by zero"),
    ("result = u32(f32(excess) * 1e10f);", "outside the range of representable values"),
    ("result = *reinterpret_cast<u32*>(bytes + excess);", "misaligned address"),
];

const SOURCE: &str = r"
using namespace ww;
struct Planted {
  struct Params { Span<u8> bytes; u32 bug; i32 excess; };
  struct Shared { u32 first[3], last[3]; };
  template <class T>
  static T* hidden(T* volatile pointer) { return pointer; }
  static WW_DEVICE void run(const Params& params, Shared& shared) {
    u8* bytes = params.bytes.data;
    const i32 excess = params.excess;
    u32 result = 0;
    BUGS
    bytes[4] = u8(result);
  }
};";

kernel_params! {
    struct PlantedParams<'a> { bytes: SliceMut<'a, u8>, bug: u32, excess: i32 }
}

fn commit(bug: usize, excess: i32) -> Result<()> {
    let stream = chosen().stream()?;
    let guarded = |(at, (text, _))| format!("if (params.bug == {at}) {{ {text} }}\n");
    let bugs: String = BUGS.into_iter().enumerate().map(guarded).collect();
    let spec = KernelSpec::new("Planted", SOURCE.replace("BUGS", &bugs), 64);
    // SAFETY: the parameters match, and a sanitizer stops each bug before it has an effect.
    let kernel: Kernel<PlantedParams> = unsafe { stream.device().kernel(&spec) }?;
    let mut bytes = stream.zeros(13)?;
    let params = PlantedParams { bytes: bytes.as_slice_mut(), bug: bug as u32, excess };
    kernel.launch(&stream, Work::tiles(1), params)?;
    stream.synchronize()
}

#[test]
#[ignore = "needs the sanitizers: cargo xtask test --device emu --sanitize"]
fn planted_bugs_are_reported_under_sanitizers() {
    if let Ok(bug) = env::var(BUG_VARIABLE) {
        return commit(bug.parse().unwrap(), 1).unwrap();
    }
    for (bug, (text, words)) in BUGS.into_iter().enumerate() {
        commit(bug, 0).unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--ignored", "--exact", TEST]).env(BUG_VARIABLE, bug.to_string());
        let output = child.output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && report.contains(words), "{text}\n{report}");
    }
}
