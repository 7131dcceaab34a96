//! The peers that are Python packages. `peers.py` times them in a process of its own.

use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use warpwave::Device;

use super::{COLUMNS, WEIGHTS};
use crate::timer::{TIMED_RUNS, WARM_UP_RUNS};
use crate::{PeerTime, Timer};

#[derive(Deserialize)]
struct Answer {
    name: String,
    seconds: f64,
}

/// The time of `package` for a weight with `rows`, unless it is absent or cannot use the device.
pub(super) fn measure(package: &str, device: &Device, rows: usize) -> Result<Option<PeerTime>> {
    let Some(ordinal) = device.info().id.strip_prefix("cuda:") else { return Ok(None) };
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("peers.py");
    fs::write(&script, include_str!("peers.py"))?;

    let sizes = [
        ("weights", WEIGHTS),
        ("rows", rows),
        ("columns", COLUMNS),
        ("eviction-bytes", Timer::EVICTION_BYTES),
        ("warm-up-runs", WARM_UP_RUNS),
        ("timed-runs", TIMED_RUNS),
    ];
    let mut python = Command::new(env::var_os("PYTHON").unwrap_or_else(|| "python3".into()));
    python.arg(&script).args([package, "--device", ordinal]);
    let output = match python.args(sizes.map(|(name, size)| format!("--{name}={size}"))).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        output => output.context("cannot run Python")?,
    };
    ensure!(output.status.success(), "{package}: {}", String::from_utf8_lossy(&output.stderr));

    // Packages print greetings of their own before it.
    let text = String::from_utf8_lossy(&output.stdout);
    let answer: Option<Answer> = serde_json::from_str(text.lines().last().unwrap_or_default())?;
    Ok(answer
        .map(|Answer { name, seconds }| PeerTime { name, time: Duration::from_secs_f64(seconds) }))
}
