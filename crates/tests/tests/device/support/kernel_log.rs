//! Notes the kernels that tests load in the file `WARPWAVE_TEST_KERNEL_LOG`, if that is set, for
//! `cargo xtask kernels --loaded FILE`.

use std::fs::File;
use std::io::Write;
use std::sync::Once;

struct KernelLog(File);

pub(super) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Some(path) = std::env::var_os("WARPWAVE_TEST_KERNEL_LOG") else { return };
        let file = File::options().create(true).append(true).open(path).unwrap();
        log::set_logger(Box::leak(Box::new(KernelLog(file)))).unwrap();
        log::set_max_level(log::LevelFilter::Debug);
    });
}

impl log::Log for KernelLog {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        if let Some(name) = record.args().to_string().strip_prefix("loading ") {
            (&self.0).write_all(format!("{name}\n").as_bytes()).unwrap();
        }
    }

    fn flush(&self) {}
}
