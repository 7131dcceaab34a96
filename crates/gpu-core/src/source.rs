//! Embedded kernel source, and the expansion of its includes.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};

/// A C++ file that is embedded in the binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The name by which it is included, and which compiler messages show.
    pub path: &'static str,
    /// Its content.
    pub text: &'static str,
}

/// The C++ files of one crate. Make one with [`library!`](crate::library), in a `static`.
pub struct Library(#[doc(hidden)] pub &'static [SourceFile]);

// A library is a static, so its address identifies it, and looking a kernel up never reads text.
impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Library {}

impl Hash for Library {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.iter().map(|file| file.path)).finish()
    }
}

/// Embeds files as a [`Library`]. With `library!("mine" in "src": "a.cuh")`, kernels include the
/// calling crate's `src/a.cuh` as `"mine/a.cuh"`.
#[macro_export]
macro_rules! library {
    ($prefix:literal in $folder:literal: $($file:literal),+ $(,)?) => {
        $crate::Library(&[$($crate::SourceFile {
            path: concat!($prefix, "/", $file),
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $file)),
        }),+])
    };
}

/// Joins files into one text, each once, with `#line` marks so that messages name the real place.
pub(crate) struct Expansion<'a> {
    libraries: &'a [&'static Library],
    included: HashSet<&'static str>,
    pub(crate) text: String,
}

impl<'a> Expansion<'a> {
    pub(crate) fn new(libraries: &'a [&'static Library], preamble: String) -> Self {
        Self { libraries, included: HashSet::new(), text: preamble }
    }

    pub(crate) fn append(&mut self, path: &str, text: &str) {
        self.mark(path, 1);
        // Editors on Windows start a file with a byte-order mark, which is an error in mid-text.
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        for (number, line) in (1..).zip(text.lines()) {
            if let Some(file) = self.included_file(line) {
                if self.included.insert(file.path) {
                    self.append(file.path, file.text);
                }
                self.mark(path, number + 1);
            } else {
                self.text.push_str(if line.trim() == "#pragma once" { "" } else { line });
                self.text.push('\n');
            }
        }
    }

    /// An include of a file in no library is left for the compiler to report.
    fn included_file(&self, line: &str) -> Option<SourceFile> {
        let quoted = line.trim_start().strip_prefix("#include")?.trim_start().strip_prefix('"')?;
        let (path, _) = quoted.split_once('"')?;
        self.libraries.iter().flat_map(|library| library.0).find(|file| file.path == path).copied()
    }

    fn mark(&mut self, path: &str, line: usize) {
        let _infallible = writeln!(self.text, "#line {line} \"{path}\"");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static FILES: Library = Library(&[
        SourceFile { path: "a.cuh", text: "#pragma once\nint a;\n" },
        SourceFile { path: "b.cuh", text: "#include \"a.cuh\"\nint b;\n" },
    ]);

    fn expand(text: &str) -> String {
        let libraries = [&FILES];
        let mut expansion = Expansion::new(&libraries, String::new());
        expansion.append("main.cu", text);
        expansion.text
    }

    #[test]
    fn each_file_comes_once_and_lines_keep_their_numbers() {
        let text = expand("#include \"b.cuh\"\n#include \"a.cuh\"\nint c;");
        assert_eq!(text.matches("int a;").count(), 1);
        assert!(text.contains("#line 2 \"b.cuh\"\nint b;"), "{text}");
        assert!(text.ends_with("#line 3 \"main.cu\"\nint c;\n"), "{text}");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let clean = expand("#include \"a.cuh\"\nint c;\n");
        assert_eq!(expand("\u{feff}#include \"a.cuh\"\r\nint c;\r\n"), clean);
    }
}
