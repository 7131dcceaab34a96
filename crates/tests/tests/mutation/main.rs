//! Seeded damage to all that warpwave reads from outside. `WARPWAVE_TEST_MUTANTS` sets how many
//! mutants each test tries.

mod descriptors;
mod files;
mod kernel_cache;
mod memory;
mod mutator;
#[path = "../device/support/watchdog.rs"]
mod watchdog;

use mutator::Mutator;

/// Many times what the longest mutant needs, and less than the sizes that mutants claim.
const MEMORY_CAP: usize = 12 << 20;

/// Gives `accepts` mutants of `samples`, each under the caps on memory and time. It must check what
/// becomes of one, and tell whether that was accepted. Gives the share of those.
fn accepted_share(
    usual_count: u64,
    samples: Vec<Vec<u8>>,
    mut accepts: impl FnMut(usize, &[u8], &mut fastrand::Rng) -> bool + Send + 'static,
) -> f64 {
    let count = std::env::var("WARPWAVE_TEST_MUTANTS").map_or(usual_count, |n| n.parse().unwrap());
    let accepted = watchdog::watched(move |progress| {
        let mutator = Mutator::new(&samples);
        let is_accepted = |&seed: &u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let sample = random.usize(..samples.len());
            let mutant = mutator.mutate(&samples[sample], &mut random);
            let start = &mutant[..mutant.len().min(2000)];
            progress.note(0, format!("seed {seed}: {}", String::from_utf8_lossy(start)));
            let (is_accepted, peak) = memory::peak_of(|| accepts(sample, &mutant, &mut random));
            assert!(peak <= MEMORY_CAP, "a mutant of {} bytes took {peak}", mutant.len());
            is_accepted
        };
        (0..count).filter(is_accepted).count()
    });
    println!("{accepted} of {count} mutants were accepted");
    accepted as f64 / count as f64
}

/// Mutants that are nearly all refused, or nearly all accepted, would show little.
fn assert_mixed(accepted_share: f64) {
    assert!((0.03..0.9).contains(&accepted_share), "{accepted_share} of the mutants are accepted");
}
