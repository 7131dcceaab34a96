//! Runs a measurement that is written in Python, in a process of its own.

use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use warpwave::Device;

use crate::timer::{TIMED_RUNS, WARM_UP_RUNS};
use crate::{PeerTime, Timer};

/// The driver wipes an ended process's memory in the background, which would slow what is timed next.
const WIPE_TIME: Duration = Duration::from_millis(500);

/// How a script reports a peer's time.
#[derive(Deserialize)]
pub(crate) struct Answer {
    name: String,
    seconds: f64,
}

impl From<Answer> for PeerTime {
    fn from(Answer { name, seconds }: Answer) -> Self {
        Self { name, time: Duration::from_secs_f64(seconds) }
    }
}

/// Runs `script` for `subject`, with `sizes` and the timer's settings as options, and reads the
/// JSON on its last line. There is none without Python or an NVIDIA GPU, or if that is `null`.
pub(crate) fn measure<T: DeserializeOwned>(
    script: &str,
    subject: &str,
    device: &Device,
    sizes: &[(&str, usize)],
) -> Result<Option<T>> {
    let Some(ordinal) = device.info().id.strip_prefix("cuda:") else { return Ok(None) };
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("measure.py");
    fs::write(&path, script)?;
    fs::write(folder.path().join("method.py"), include_str!("method.py"))?;

    let timer = [
        ("eviction-bytes", Timer::EVICTION_BYTES),
        ("warm-up-runs", WARM_UP_RUNS),
        ("timed-runs", TIMED_RUNS),
    ];
    let mut python = Command::new(env::var_os("PYTHON").unwrap_or_else(|| "python3".into()));
    python.arg(&path).args([subject, "--device", ordinal]);
    python.args(sizes.iter().chain(&timer).map(|(name, size)| format!("--{name}={size}")));
    let output = match python.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        output => output.context("cannot run Python")?,
    };
    ensure!(output.status.success(), "{subject}: {}", String::from_utf8_lossy(&output.stderr));
    thread::sleep(WIPE_TIME);

    // Packages print greetings of their own before it.
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(serde_json::from_str(text.lines().last().unwrap_or_default())?)
}
