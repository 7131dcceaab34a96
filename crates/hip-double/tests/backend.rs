//! The HIP backend over the double: its error paths, and the rules in which HIP differs from CUDA.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the double checks every handle and range")]

use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, slice, thread};

use gpu_core::{
    Binary, Compiler, DevicePtr, Driver, Error, Geometry, KernelSpec, MemoryKind, ParamField,
    ParamLayout, RawStream, Result,
};
use gpu_hip::{HipDriver, HipRtc};
use libloading::Library;
use parking_lot::{Mutex, MutexGuard};
use rstest::{fixture, rstest};

const GLOBAL_MODE: c_int = 0;

/// The library that the backend loads. One test has it at a time, as a capture restricts them all.
struct Double(MutexGuard<'static, Library>);

#[fixture]
fn double() -> Double {
    static LIBRARY: LazyLock<Mutex<Library>> = LazyLock::new(|| {
        let printed = Command::new(env!("CARGO_BIN_EXE_hip-double")).output().unwrap().stdout;
        let root = PathBuf::from(String::from_utf8(printed).unwrap().trim_end());
        // SAFETY: Every other test waits for this before it does anything.
        unsafe { env::set_var("ROCM_PATH", &root) };
        Mutex::new(unsafe { Library::new(root.join("lib/libamdhip64.so.7")) }.unwrap())
    });
    Double(LIBRARY.lock())
}

impl Double {
    fn function<F: Copy>(&self, name: &str) -> F {
        *unsafe { self.0.get(name) }.unwrap()
    }

    fn fail_next(&self, call: &CStr, code: c_int) {
        self.function::<extern "C" fn(*const c_char, c_int)>("hip_double_fail_next")(
            call.as_ptr(),
            code,
        );
    }

    fn last_error(&self) -> c_int {
        self.function::<extern "C" fn() -> c_int>("hipGetLastError")()
    }

    fn current_device(&self) -> c_int {
        let mut device = -1;
        self.function::<extern "C" fn(*mut c_int) -> c_int>("hipGetDevice")(&mut device);
        device
    }
}

/// A kernel over one pointer, `out`, in blocks of 128 threads.
fn build(driver: &HipDriver, body: &str) -> Result<Binary> {
    let source = format!(
        "using namespace ww;
         struct Kernel {{
           struct Params {{ u8* out; }};
           struct Shared {{ u8 bytes[128]; }};
           static WW_DEVICE void run(const Params& params, Shared& shared) {{ {body} }}
         }};"
    );
    let params = ParamLayout(&[ParamField { name: "out", size: 8, align: 8 }]);
    let (hiprtc, target) = (HipRtc::load()?, &driver.info().target);
    KernelSpec::new("Kernel", source, 128).program(params, &hiprtc, target)?.build(&hiprtc, target)
}

/// A device with a stream, on which setting 128 bytes to 7 is queued.
fn busy(ordinal: u32) -> Result<(HipDriver, RawStream, DevicePtr)> {
    let driver = HipDriver::open(ordinal)?;
    let (stream, memory) =
        (driver.create_stream()?, unsafe { driver.allocate(MemoryKind::Device, 128) }?);
    unsafe { driver.fill(stream, memory, 7, 128) }?;
    Ok((driver, stream, memory))
}

fn read(driver: &HipDriver, stream: RawStream, memory: DevicePtr) -> Result<[u8; 128]> {
    let mut bytes = [0; 128];
    unsafe { driver.download(stream, &mut bytes, memory) }.map(|()| bytes)
}

#[track_caller]
fn assert_code<T: std::fmt::Debug>(result: Result<T>, expected: i32) {
    assert!(matches!(result, Err(Error::Driver { code, .. }) if code == expected), "{result:?}");
}

#[rstest]
#[case(0, "gfx90a:sramecc+:xnack+", 64, 4)]
#[case(1, "gfx1036", 32, 1)]
fn a_device_is_described_and_runs_a_kernel_without_becoming_current(
    double: Double,
    #[case] ordinal: u32,
    #[case] arch: &str,
    #[case] wave: u8,
    #[case] multiprocessors: u32,
) -> Result<()> {
    let (driver, stream, memory) = busy(ordinal)?;
    let info = driver.info();
    assert_eq!((&info.target, info.multiprocessors), (&gpu_hip::target(arch)?, multiprocessors));
    assert!(info.name.starts_with("hip-double") && info.total_memory == 4 << 30, "{info:?}");

    let body = "shared.bytes[thread_index()] = shuffle_down(lane_index(), 1) + popcount(ballot(1));
                block_barrier();
                params.out[thread_index()] = shared.bytes[127 - thread_index()];";
    let geometry = Geometry::new(1, 128);
    let kernel = unsafe { driver.load(&build(&driver, body)?) }?;
    unsafe { driver.launch(stream, kernel, geometry, &memory.0.to_ne_bytes()) }?;
    let expected: Vec<u8> = (0..128).rev().map(|thread| (thread + 1) % wave + wave).collect();
    assert_eq!(read(&driver, stream, memory)?[..], expected);
    assert_eq!(double.current_device(), 0);
    Ok(())
}

#[rstest]
fn the_default_stream_is_the_drivers_on_any_thread(_double: Double) -> Result<()> {
    let (driver, _, memory) = busy(1)?;
    let fill = || unsafe { driver.fill(RawStream(0), memory, 9, 128) };
    thread::scope(|scope| scope.spawn(fill).join().unwrap())?;
    assert_eq!(read(&driver, RawStream(0), memory)?, [9; 128]);
    Ok(())
}

#[rstest]
fn an_absent_device_names_the_others(double: Double) {
    let message = |ordinal| HipDriver::open(ordinal).unwrap_err().to_string();
    assert!(message(u32::MAX).contains("ROCm sees only hip:0 to hip:1"));
    for no_device in [100, 101] {
        double.fail_next(c"hipInit", no_device);
        assert!(message(0).starts_with("cannot open hip:0: ROCm sees no GPU"));
    }
    double.fail_next(c"hipInit", 35);
    assert!(matches!(gpu_hip::device_count(), Err(Error::Missing { .. })));
}

#[rstest]
fn a_code_that_the_bindings_lack_is_kept(double: Double) -> Result<()> {
    let driver = HipDriver::open(1)?;
    double.fail_next(c"hipMemGetInfo", 4242);
    let (call, message) = ("hipMemGetInfo", "unknown error".to_owned());
    assert_eq!(driver.memory_info(), Err(Error::driver(call, 4242, message)));
    assert_eq!((double.current_device(), double.last_error()), (0, 0));
    Ok(())
}

#[rstest]
fn running_out_of_memory_leaves_no_trace(
    double: Double,
    #[values(MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned)] kind: MemoryKind,
) -> Result<()> {
    let driver = HipDriver::open(0)?;
    let result = unsafe { driver.allocate(kind, u64::MAX) };
    assert!(matches!(result, Err(Error::OutOfMemory { requested: u64::MAX, .. })), "{result:?}");
    assert_eq!(double.last_error(), 0);
    unsafe { driver.free(kind, driver.allocate(kind, 1)?) }
}

#[rstest]
fn freeing_after_shutdown_is_no_error(double: Double) -> Result<()> {
    let (driver, _, memory) = busy(0)?;
    double.fail_next(c"hipFree", 4);
    unsafe { driver.free(MemoryKind::Device, memory) }
}

#[rstest]
fn a_kernel_that_fails_is_a_fault(_double: Double) -> Result<()> {
    let (driver, stream, memory) = busy(0)?;
    let binary = build(&driver, "atomic_add(reinterpret_cast<u32*>(params.out + 1), 1);")?;
    let geometry = Geometry::new(1, 128);
    unsafe { driver.launch(stream, driver.load(&binary)?, geometry, &memory.0.to_ne_bytes()) }?;
    assert!(matches!(unsafe { driver.synchronize_stream(stream) }, Err(Error::Fault(_))));
    Ok(())
}

#[rstest]
fn a_binary_that_does_not_fit_is_refused(_double: Double) -> Result<()> {
    let (driver, other) = (HipDriver::open(0)?, HipDriver::open(1)?);
    let mut binary = build(&driver, "")?;
    assert_code(unsafe { other.load(&binary) }, 209);
    binary.entry = "absent".to_owned();
    assert_code(unsafe { driver.load(&binary) }, 500);
    Ok(())
}

#[rstest]
fn the_compiler_reports_mistakes_and_unknown_architectures(_double: Double) -> Result<()> {
    let result = build(&HipDriver::open(0)?, "nonsense();");
    assert!(matches!(&result, Err(Error::Compile { log, .. }) if log.contains("kernel.cu:5")));

    let (hiprtc, too_new) = (HipRtc::load()?, gpu_hip::target("gfx950")?);
    let program = KernelSpec::new("Kernel", "", 64).program(ParamLayout(&[]), &hiprtc, &too_new)?;
    assert!(matches!(hiprtc.compile(&program, &too_new), Err(Error::Missing { .. })));
    Ok(())
}

#[rstest]
fn its_kernels_are_cached_apart_from_real_ones(_double: Double) {
    assert!(HipRtc::load().unwrap().identity().starts_with("hipRTC libhip_double.so"));
}

#[rstest]
fn an_upload_has_read_pinned_memory_when_it_returns(_double: Double) -> Result<()> {
    let (driver, stream, memory) = busy(0)?;
    let pinned = unsafe { driver.allocate(MemoryKind::Pinned, 128) }?;
    let host = unsafe { slice::from_raw_parts_mut(pinned.0 as *mut u8, 128) };
    host.fill(1);
    unsafe { driver.upload(stream, memory, host) }?;
    host.fill(2);
    assert_eq!(read(&driver, stream, memory)?, [1; 128]);
    Ok(())
}

#[rstest]
fn an_event_stays_usable_when_a_framework_destroys_its_stream(double: Double) -> Result<()> {
    let (driver, stream, _) = busy(0)?;
    let event = driver.create_event(false)?;
    unsafe { driver.record_event(event, stream) }?;
    unsafe { driver.forget_stream(stream) }?;
    assert_eq!(double.function::<extern "C" fn(usize) -> c_int>("hipStreamDestroy")(stream.0), 0);
    assert_eq!(unsafe { driver.query_event(event) }, Ok(true));
    Ok(())
}

#[rstest]
fn an_event_stays_usable_when_its_stream_is_captured_or_destroyed(
    _double: Double,
    #[values(false, true)] is_captured: bool,
) -> Result<()> {
    let (driver, stream, memory) = busy(0)?;
    let (event, other) = (driver.create_event(false)?, driver.create_stream()?);
    unsafe {
        driver.record_event(event, stream)?;
        if is_captured { driver.begin_capture(stream) } else { driver.destroy_stream(stream) }?;
        assert!(driver.query_event(event)?);
        driver.synchronize_event(event)?;
        driver.wait_event(other, event)?;
        assert_eq!(read(&driver, other, memory)?, [7; 128]);

        driver.fill(other, memory, 8, 128)?;
        driver.record_event(event, other)?;
        assert!(!driver.query_event(event)?, "recorded again, it stands for new work");
        if is_captured { driver.end_capture(stream).map(drop) } else { Ok(()) }
    }
}

#[rstest]
fn a_graph_can_go_while_its_launch_is_queued(_double: Double) -> Result<()> {
    let (driver, stream, memory) = busy(1)?;
    unsafe {
        driver.begin_capture(stream)?;
        driver.fill(stream, memory, 8, 128)?;
        // Waiting for the device here would ruin the capture.
        drop(HipDriver::open(0)?);
        let graph = driver.end_capture(stream)?;
        driver.launch_graph(stream, graph)?;
        driver.destroy_graph(graph)?;
    }
    assert_eq!(read(&driver, stream, memory)?, [8; 128]);
    Ok(())
}

#[rstest]
fn a_graph_that_cannot_be_made_still_ends_the_capture(double: Double) -> Result<()> {
    let (driver, stream, memory) = busy(0)?;
    unsafe { driver.begin_capture(stream) }?;
    double.fail_next(c"hipGraphInstantiateWithFlags", 2);
    assert_code(unsafe { driver.end_capture(stream) }, 2);
    assert_eq!(read(&driver, stream, memory)?, [7; 128]);
    Ok(())
}

#[rstest]
fn a_frameworks_global_capture_survives(double: Double) -> Result<()> {
    let begin: extern "C" fn(usize, c_int) -> c_int = double.function("hipStreamBeginCapture");
    let end: extern "C" fn(usize, *mut usize) -> c_int = double.function("hipStreamEndCapture");
    let swap_mode: extern "C" fn(*mut c_int) -> c_int =
        double.function("hipThreadExchangeStreamCaptureMode");
    let (driver, stream, memory) = busy(0)?;
    let RawStream(frameworks) = driver.create_stream()?;

    assert_eq!(begin(frameworks, GLOBAL_MODE), 0);
    unsafe { driver.free(MemoryKind::Managed, driver.allocate(MemoryKind::Managed, 1)?) }?;
    assert_eq!(read(&driver, stream, memory)?, [7; 128]);
    assert_eq!(end(frameworks, &mut 0), 0);

    let mut mode = GLOBAL_MODE;
    swap_mode(&mut mode);
    assert_eq!(mode, GLOBAL_MODE);
    Ok(())
}
