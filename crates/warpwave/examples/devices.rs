//! Lists the devices that warpwave can open, and says why it cannot open the rest.

fn main() {
    let survey = warpwave::devices();
    for info in survey.available {
        let target = &info.target;
        println!(
            "{}  {}: {}, {} multiprocessors, waves of {}, {:.1} GiB, {:?}",
            info.id,
            info.name,
            target.arch,
            info.multiprocessors,
            target.wave_size,
            info.total_memory as f64 / f64::from(1 << 30),
            target.capabilities,
        );
    }
    for (name, error) in survey.unavailable {
        println!("unavailable {name}: {error}");
    }
}
