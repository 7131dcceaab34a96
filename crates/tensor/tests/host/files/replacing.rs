//! What writing does to the file that was there.

use std::fs;

use tensor::DType;
use tensor::io::{HostTensor, Layout, Reader, Writer};

use super::{Result, Scratch, plain};
use crate::assert_refused;

fn byte(value: u8) -> HostTensor {
    plain(DType::U8, &[1], vec![value])
}

#[test]
fn a_write_that_fails_or_is_dropped_leaves_the_old_file_and_nothing_else() -> Result {
    let file = Scratch::with_bytes(b"old");
    let mut dropped = Writer::create(&file.path)?;
    dropped.write("w", &byte(1))?;
    drop(dropped);

    // The library overflows on these sizes before it comes to the 0.
    let mut failing = Writer::create(&file.path)?;
    failing.write("w", &plain(DType::U8, &[1 << 40, 1 << 40, 0], Vec::new()))?;
    assert_refused(failing.finish(), &["overflow"]);
    assert_eq!(file.bytes(), b"old");
    assert_eq!(fs::read_dir(file.folder.path()).unwrap().count(), 1);
    Ok(())
}

#[test]
fn a_file_can_be_rewritten_from_itself() -> Result {
    let file = Scratch::with_tensor(&byte(1), Layout::Native)?;
    for round in ["first", "second"] {
        let reader = Reader::open(&file.path)?;
        let mut writer = Writer::create(&file.path)?;
        writer.add_metadata(reader.metadata())?;
        writer.add_metadata([(round, "done")])?;
        writer.write(round, &byte(2))?;
        writer.write("w", &reader.read("w")?)?;
        writer.finish()?;
        assert_eq!(reader.read("w")?, byte(1));
    }
    let reader = Reader::open(&file.path)?;
    assert_eq!((reader.read("w")?, reader.metadata().len()), (byte(1), 2));
    Ok(())
}

#[test]
fn a_path_that_cannot_be_written_is_refused_at_the_start() {
    let file = Scratch::with_bytes(b"old");
    assert_refused(Writer::create(file.folder.path()), &["folder"]);
    assert_refused(
        Writer::create(file.folder.path().join("no/such")),
        &["cannot write", "no/such"],
    );
    let mut permissions = fs::metadata(&file.path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&file.path, permissions).unwrap();
    assert_refused(Writer::create(&file.path), &["read-only"]);
}

#[cfg(unix)]
#[test]
fn permissions_and_links_are_as_after_an_ordinary_write() -> Result {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let mode = |file: &Scratch| fs::metadata(&file.path).unwrap().permissions().mode() & 0o777;
    let file = Scratch::with_tensor(&byte(1), Layout::Native)?;
    assert_eq!(mode(&file), mode(&Scratch::with_bytes(b"")));

    fs::set_permissions(&file.path, PermissionsExt::from_mode(0o640)).unwrap();
    let link = Scratch::new();
    symlink(&file.path, &link.path).unwrap();
    Writer::create(&link.path)?.finish()?;
    assert!(link.path.is_symlink());
    assert_eq!((mode(&file), file.entries().len()), (0o640, 0));
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_link_to_a_file_that_is_not_there_yet_stays_a_link() -> Result {
    use std::os::unix::fs::symlink;

    let file = Scratch::new();
    let [link, circle] = ["link", "circle"].map(|name| file.folder.path().join(name));
    symlink(file.path.file_name().unwrap(), &link).unwrap();
    Writer::create(&link)?.finish()?;
    assert!(link.is_symlink() && file.path.is_file());

    symlink(&circle, &circle).unwrap();
    assert_refused(Writer::create(&circle), &["cannot write", "circle"]);
    Ok(())
}
