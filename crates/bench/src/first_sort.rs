//! What a process pays for its first sort, with and without compiled kernels on disk.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use warpwave::prims::Sort;

/// The name on the command line and in reports.
pub const ID: &str = "first-sort";

/// The most that a first sort may take with an empty cache.
pub const COLD_BOUND: Duration = Duration::from_secs(3);

/// The most that a first sort may take beyond a warm one, with a filled cache.
pub const CACHED_BOUND: Duration = Duration::from_millis(50);

/// Enough keys for the kernels that large inputs use.
const LOG_LEN: u32 = 24;

/// Wall-clock times in one fresh process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Start {
    /// Opening the device, which loads the driver and the compiler.
    pub open: Duration,
    /// The first sort, until its work has run.
    pub first: Duration,
    /// The same sort again.
    pub warm: Duration,
}

impl Start {
    /// Measures this process, which must not have opened a device yet.
    pub fn measure(device: &str, shrink: u32) -> Result<Self> {
        let opening = Instant::now();
        let stream = warpwave::open(device)?.stream()?;
        let open = opening.elapsed();

        // Made on the host, as a kernel of ours would warm the compiler.
        let len = 1u32 << LOG_LEN.saturating_sub(shrink);
        let mut keys: Vec<_> = (0..len).map(|index| index.wrapping_mul(0x9E37_79B9)).collect();
        let (input, mut output) = (stream.upload(&keys)?, stream.zeros::<u32>(keys.len())?);
        let mut sort = || -> Result<Duration> {
            stream.synchronize()?;
            let start = Instant::now();
            Sort::new().run_into(&input, &mut output)?;
            stream.synchronize()?;
            Ok(start.elapsed())
        };
        let (first, warm) = (sort()?, sort()?);
        keys.sort_unstable();
        ensure!(output.to_vec()? == keys, "warpwave's output is wrong");
        Ok(Self { open, first, warm })
    }

    /// What the first sort took beyond the warm one.
    pub fn excess(&self) -> Duration {
        self.first.saturating_sub(self.warm)
    }
}

/// Two processes that share a kernel cache.
#[derive(Clone, Copy, Debug)]
pub struct FirstSort {
    /// The one that found it empty.
    pub cold: Start,
    /// The one that found it filled.
    pub cached: Start,
}

impl FirstSort {
    /// Runs `child` twice. It must print its [`Start`] as JSON.
    pub fn measure(child: &mut Command) -> Result<Self> {
        let cache = tempfile::tempdir()?;
        child.env("WARPWAVE_CACHE_DIR", cache.path()).stderr(Stdio::inherit());
        let mut run = || -> Result<Start> {
            let output = child.output()?;
            ensure!(output.status.success(), "the child process ended with {}", output.status);
            Ok(serde_json::from_slice(&output.stdout)?)
        };
        Ok(Self { cold: run()?, cached: run()? })
    }
}
