//! Lays the double out as a ROCm installation, and prints the value for `ROCM_PATH`.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let program = env::current_exe()?;
    let library = program.with_file_name("deps/libhip_double.so");
    ensure!(library.is_file(), "{} is absent; run this through cargo", library.display());

    let root = program.with_file_name("hip-double-rocm");
    fs::create_dir_all(root.join("lib"))?;
    // Links, not copies: the loader then sees one library, and always the latest build.
    for name in ["libamdhip64.so.7", "libhiprtc.so.7"] {
        let link = root.join("lib").join(name);
        match symlink("../../deps/libhip_double.so", &link) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.with_context(|| format!("cannot make {}", link.display()))?,
        }
    }
    println!("{}", root.display());
    Ok(())
}
