//! The search for cliffs: every primitive over sizes, key widths and kinds of data.

mod plot;
mod point;
mod series;

use std::fs::File;
use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use warpwave::{Buffer, Device, Stream};

pub use self::plot::plot;
use self::point::Point;
use self::series::{Call, Series};
use crate::data::require_equal;
use crate::report::micros;
use crate::timer::TIMED_RUNS;
use crate::{Harness, Peer, Runs};

const SIZES: &[usize] = &[
    1 << 10,
    3001,
    4700,
    1 << 13,
    20_011,
    1 << 16,
    300_007,
    1 << 19,
    1 << 20,
    5_000_011,
    1 << 24,
    75_000_007,
    1 << 28,
    1 << 30,
];
const QUICK_SIZES: &[usize] = &[1 << 10, 20_011, 300_007, 1 << 22, 37_500_007, 1 << 28];

/// Sizes above this get [`FEW_RUNS`].
const LARGE: usize = 1 << 24;
const FEW_RUNS: usize = 3;
const QUICK_RUNS: usize = 7;

/// Copies of its input that a point holds: itself, two outputs and scratch, with room to spare.
const COPIES: u64 = 6;

/// The options of a sweep. Lists have commas between their items, and an absent one chooses all.
#[derive(clap::Args)]
pub struct Sweep {
    /// The algorithms.
    #[arg(long, value_delimiter = ',')]
    algorithms: Vec<Call>,
    /// The bytes of a key.
    #[arg(long, value_delimiter = ',',
        value_parser = PossibleValuesParser::new(["1", "2", "4", "8"]).try_map(|text| text.parse::<u32>()))]
    widths: Vec<u32>,
    /// The kinds of data. Each algorithm has some of them.
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(series::data_names()))]
    data: Vec<String>,
    /// The numbers of items, such as `3000,2^20`.
    #[arg(long, value_delimiter = ',', value_parser = parse_size)]
    sizes: Vec<usize>,
    /// The timed runs at every size.
    #[arg(long)]
    runs: Option<NonZero<usize>>,
    /// Take fewer sizes and runs.
    #[arg(long)]
    quick: bool,
    /// Write every point to this file, as a line of JSON.
    #[arg(long)]
    out: Option<PathBuf>,
    /// Only fill the kernel cache.
    #[arg(long)]
    compile_only: bool,
    /// Do not compile first, as the kernel cache is filled.
    #[arg(long, conflicts_with = "compile_only")]
    compiled: bool,
}

fn parse_size(text: &str) -> Result<usize> {
    let len = match text.strip_prefix("2^") {
        Some(exponent) => 2usize.saturating_pow(exponent.parse()?),
        None => text.parse()?,
    };
    ensure!((2..1 << 31).contains(&len), "a size is at least 2, and below 2^31");
    Ok(len)
}

fn size_name(len: usize) -> String {
    if len.is_power_of_two() { format!("2^{}", len.ilog2()) } else { len.to_string() }
}

impl Sweep {
    /// Prints a row for each series, and then the points that break a rule, whose number it gives.
    /// Each size is halved `shrink` times. A wrong output is an error.
    pub fn run(&self, device: &Device, peers: Vec<Peer>, shrink: u32) -> Result<usize> {
        let (start, series) = (Instant::now(), self.series());
        ensure!(!series.is_empty(), "none of these algorithms is swept on such data");
        let mut sizes: Vec<_> = self.sizes().iter().map(|len| (len >> shrink).max(2)).collect();
        sizes.dedup();
        if !self.compiled {
            compile(device, &series, &sizes)?;
            println!("Compiling took {:.1?}.", start.elapsed());
        }
        if self.compile_only {
            return Ok(0);
        }
        let create = |path| File::create(path).with_context(|| format!("cannot write {path:?}"));
        let mut file = self.out.as_ref().map(create).transpose()?;
        self.print_heading(&sizes, !peers.is_empty());

        let mut harness = Harness::new(&device.stream()?, peers, shrink)?;
        let memory = device.memory_info()?.free;
        let (mut breaches, mut doubtful, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let mut record = |place: &str, point: &Point| -> Result<()> {
            let broken = point.breaches();
            if !broken.is_empty() {
                breaches.push(format!("{place}: {}", broken.join("; ")));
            }
            if let Some(file) = &mut file {
                writeln!(file, "{}", serde_json::to_string(point)?)?;
            }
            Ok(())
        };
        for series in &series {
            let name = format!("{:<13} {} {:<13}", series.call.name(), series.width, series.data);
            print!("{name}");
            for &len in &sizes {
                let is_thinned = self.is_thinned() && Some(&len) == sizes.last();
                let is_too_long = len > series.call.most_items() || footprint(series, len) > memory;
                if is_thinned && !series.is_typical || is_too_long {
                    print!(" {:>8} ", "-");
                    continue;
                }
                let place = format!("{name} {:>9}", size_name(len));
                match self.measure(&mut harness, device, series, len) {
                    Ok(point) => {
                        let mark = if point.cliff().is_some() { '!' } else { ' ' };
                        print!(" {:>8.2}{mark}", point.ratio().unwrap_or(point.ours_us));
                        if point.excess_scratch().is_some() {
                            doubtful.push((place, series, point));
                        } else {
                            record(&place, &point)?;
                        }
                    }
                    Err(error) => {
                        print!(" {:>8} ", "FAILED");
                        failures.push(format!("{place}: {error:#}"));
                    }
                }
            }
            println!();
        }

        // Their scratch may have been a larger block from the cache.
        for (place, series, mut point) in doubtful {
            match harness.own_scratch(&*series.algorithm, point.items) {
                Ok(bytes) => point.scratch_bytes = bytes,
                Err(error) => failures.push(format!("{place}: {error:#}")),
            }
            record(&place, &point)?;
        }
        println!("\nAfter {:.1?}, {} points break a rule.", start.elapsed(), breaches.len());
        breaches.iter().for_each(|breach| println!("{breach}"));
        ensure!(failures.is_empty(), "these failed:\n{}", failures.join("\n"));
        Ok(breaches.len())
    }

    fn series(&self) -> Vec<Series> {
        fn allows<T: PartialEq<U>, U>(chosen: &[T], item: &U) -> bool {
            chosen.is_empty() || chosen.iter().any(|chosen| chosen == item)
        }
        let mut series = series::all();
        series.retain(|series| {
            allows(&self.algorithms, &series.call)
                && allows(&self.widths, &series.width)
                && allows(&self.data, &series.data)
        });
        series
    }

    fn sizes(&self) -> &[usize] {
        match (self.sizes.is_empty(), self.quick) {
            (false, _) => &self.sizes,
            (true, false) => SIZES,
            (true, true) => QUICK_SIZES,
        }
    }

    /// Whether only typical data gets the largest size.
    fn is_thinned(&self) -> bool {
        self.sizes.is_empty() && self.data.is_empty()
    }

    fn runs(&self, len: usize) -> Runs {
        let usual = if self.quick { QUICK_RUNS } else { TIMED_RUNS };
        let by_size = if len > LARGE { FEW_RUNS } else { usual };
        Runs { warm_up: 1, timed: self.runs.map_or(by_size, NonZero::get) }
    }

    fn print_heading(&self, sizes: &[usize], has_peers: bool) {
        let (small, large) = (self.runs(LARGE).timed, self.runs(LARGE + 1).timed);
        println!(
            "A time is the median of {small} runs, or of {large} above {} items.",
            size_name(LARGE)
        );
        if self.is_thinned() {
            println!("Only each algorithm's first kind of data gets the largest size.");
        }
        let cell = if has_peers { "the peer's time over ours" } else { "our time in us" };
        println!("A cell is {cell}; ! marks a cliff, and - a point that is left out.\n");
        print!("{:<29}", "algorithm, key bytes, data");
        sizes.iter().for_each(|&len| print!("{:>9} ", size_name(len)));
        println!();
    }

    fn measure(
        &self,
        harness: &mut Harness,
        device: &Device,
        series: &Series,
        len: usize,
    ) -> Result<Point> {
        let runs = self.runs(len);
        let (measured, scratch_bytes) = harness.measure_at(&*series.algorithm, len, runs)?;
        Ok(Point {
            algorithm: series.call,
            width: series.width,
            data: series.data.to_owned(),
            items: len,
            runs: runs.timed,
            ours_us: micros(measured.ours),
            peer_us: measured.peer().map(|peer| micros(peer.time)),
            scratch_bytes,
            device: device.info().name.clone(),
        })
    }
}

/// The device memory that a point needs, in bytes.
fn footprint(series: &Series, len: usize) -> u64 {
    len as u64 * u64::from(series.call.input_bytes(series.width)) * COPIES
}

/// Makes each call at each size on all cores, so that their kernels compile side by side. The few
/// kernels that only the largest sizes need are left to the warm-up run.
fn compile(device: &Device, series: &[Series], sizes: &[usize]) -> Result<()> {
    const LARGEST: usize = 1 << 26;
    // Kernels depend on types and sizes, and a peer's name tells the types.
    let mut jobs = Vec::new();
    for len in sizes.iter().map(|&len| len.min(LARGEST)) {
        for series in series.iter().filter(|series| len <= series.call.most_items()) {
            let key = (series.call, series.algorithm.peer(), len);
            if jobs.iter().all(|(other, _)| *other != key) {
                jobs.push((key, series));
            }
        }
    }
    let largest = jobs.iter().map(|&((.., len), series)| footprint(series, len)).max();
    let fitting = usize::try_from(device.memory_info()?.free / largest.unwrap_or(1))?;
    let threads = thread::available_parallelism()?.get().min(fitting.max(1));

    let next = AtomicUsize::new(0);
    let call = |stream: &Stream, series: &Series, len| -> Result<()> {
        let inputs = series.algorithm.inputs(stream, len)?;
        let mut outputs = series.algorithm.outputs(&inputs)?;
        series.algorithm.run(&inputs, &mut outputs)?;
        // The checks have kernels too.
        series.algorithm.order_peers(&mut outputs)?;
        let compare = |output: &Buffer| require_equal(output.as_slice(), output.as_slice());
        outputs.iter().try_for_each(compare)
    };
    let streams = (0..threads).map(|_| device.stream()).collect::<Result<Vec<_>, _>>()?;
    thread::scope(|scope| {
        for stream in &streams {
            scope.spawn(|| {
                while let Some(&((.., len), series)) =
                    jobs.get(next.fetch_add(1, Ordering::Relaxed))
                {
                    // What goes wrong here does so again when it is timed, and is reported then.
                    call(stream, series, len).ok();
                }
            });
        }
    });
    Ok(device.allocator().trim()?)
}
