//! The library's log, as Python warnings. They are held back until a call has the GIL again.

use std::ffi::CString;

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

struct Pending(Mutex<Vec<String>>);

static PENDING: Pending = Pending(Mutex::new(Vec::new()));

impl log::Log for Pending {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().push(format!("warpwave: {}", record.args()));
    }

    fn flush(&self) {}
}

pub(crate) fn install() {
    if log::set_logger(&PENDING).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

/// Issues what has been logged. It fails where the user has turned warnings into errors.
pub(crate) fn issue(py: Python<'_>) -> PyResult<()> {
    // The public function lies between here and the user.
    const STACK_LEVEL: i32 = 2;
    let messages = std::mem::take(&mut *PENDING.0.lock());
    messages.into_iter().try_for_each(|message| {
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(message)?, STACK_LEVEL)
    })
}
