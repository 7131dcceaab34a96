//! The pinned toolchains, installed on first use into a per-user folder.

use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

/// A program, library or folder that a task needs.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tool {
    Actionlint,
    ApiRust,
    Cccl30,
    Cccl35,
    ClangFormat,
    Lychee,
    Maturin,
    Mypy,
    Nvcc,
    Nvrtc,
    OldestRust,
    Pytorch,
    Rocm,
    Ruff,
}

struct Pin {
    /// The variable that names an installed one, which is then used instead.
    variable: &'static str,
    installer: Installer,
    /// The first also names the installation's folder.
    packages: &'static [&'static str],
    /// The tool's place in the installation.
    path: &'static str,
}

enum Installer {
    Pip,
    Micromamba,
}

impl Tool {
    fn pin(self) -> Pin {
        use Installer::{Micromamba, Pip};
        const CCCL: &str = "nvidia/cu13/include/cccl";
        const NVCC: &[&str] = &[
            "nvidia-cuda-nvcc==13.0.88",
            "nvidia-cuda-crt==13.0.88",
            "nvidia-nvvm==13.0.88",
            "nvidia-cuda-runtime==13.0.96",
        ];
        const MYPY: &[&str] = &[
            "mypy==2.5.0",
            "ast-serialize==0.13.1",
            "librt==0.17.0",
            "mypy-extensions==1.2.0",
            "pathspec==1.1.1",
            "typing-extensions==4.16.0",
        ];
        const PYTORCH: &[&str] = &[
            "pytorch-cpu==2.13.0",
            "pytorch=2.13.0=cpu_generic*",
            "python=3.12",
            "numpy=2.5",
            "pip",
            "pytest=9.1",
            "pytest-xdist=3.8",
        ];
        let (variable, installer, packages, path): (_, _, &[_], _) = match self {
            Self::Actionlint => {
                ("ACTIONLINT", Micromamba, &["actionlint==1.7.12"], "bin/actionlint")
            }
            Self::ApiRust => ("API_RUST_BIN", Micromamba, &["rust==1.95.0"], "bin"),
            Self::Cccl30 => ("CCCL_3_0_INCLUDE", Pip, &["nvidia-cuda-cccl==13.0.85"], CCCL),
            Self::Cccl35 => ("CCCL_3_5_INCLUDE", Pip, &["nvidia-cuda-cccl==13.3.5.0.6"], CCCL),
            Self::ClangFormat => (
                "CLANG_FORMAT",
                Pip,
                &["clang-format==23.1.5"],
                "clang_format/data/bin/clang-format",
            ),
            Self::Lychee => ("LYCHEE", Micromamba, &["lychee==0.23.0"], "bin/lychee"),
            Self::Maturin => ("MATURIN", Pip, &["maturin==1.16.0"], "bin/maturin"),
            Self::Mypy => ("MYPY_PACKAGES", Pip, MYPY, ""),
            Self::Ruff => ("RUFF", Pip, &["ruff==0.17.8"], "bin/ruff"),
            Self::Nvcc => ("NVCC", Pip, NVCC, "nvidia/cu13/bin/nvcc"),
            Self::Nvrtc => {
                ("WARPWAVE_NVRTC", Pip, &["nvidia-cuda-nvrtc==13.0.88"], "nvidia/cu13/lib")
            }
            Self::OldestRust => ("OLDEST_RUST_BIN", Micromamba, &["rust==1.88.0"], "bin"),
            Self::Pytorch => ("PYTORCH_PYTHON", Micromamba, PYTORCH, "bin/python"),
            Self::Rocm => ("ROCM_PATH", Micromamba, &["hip-runtime-amd==6.3.3"], ""),
        };
        Pin { variable, installer, packages, path }
    }

    /// The variable by which programs and scripts are told where the tool is.
    pub(crate) fn variable(self) -> &'static str {
        self.pin().variable
    }

    /// Where the tool is. Unless its variable names one, it is installed if need be.
    pub(crate) fn find(self, shell: &Shell) -> Result<PathBuf> {
        self.pin().find(shell)
    }
}

impl Pin {
    fn find(&self, shell: &Shell) -> Result<PathBuf> {
        if let Some(chosen) = variable(shell, self.variable) {
            // A bare name is left for the PATH.
            let is_bare = chosen.components().count() == 1 && !chosen.exists();
            return Ok(if is_bare { chosen } else { path::absolute(chosen)? });
        }
        let folder = home(shell)?.join(self.packages[0].replace("==", "-"));
        // Written last, so that an interrupted installation is made again.
        let receipt = folder.join("installed.txt");
        let pins = self.packages.join("\n");
        let path = folder.join(self.path);
        if shell.read_file(&receipt).ok().as_ref() != Some(&pins) || !path.exists() {
            shell.remove_path(&folder)?;
            self.install(shell, &folder).with_context(|| {
                format!(
                    "cannot install {}; to use one that you have, set {}",
                    self.packages[0], self.variable
                )
            })?;
            shell.write_file(receipt, pins)?;
        }
        Ok(path)
    }

    fn install(&self, shell: &Shell, folder: &path::Path) -> Result<()> {
        let (probe, remedy, install) = match self.installer {
            Installer::Pip => (
                cmd!(shell, "python3 -m pip --version"),
                "install Python 3 with pip (on Debian, the package python3-pip)",
                cmd!(shell, "python3 -m pip install --quiet --no-deps --target {folder}")
                    .args(["--only-binary=:all:", "--disable-pip-version-check"])
                    .env("PIP_ROOT_USER_ACTION", "ignore"),
            ),
            Installer::Micromamba => (
                cmd!(shell, "micromamba --version"),
                "install micromamba and put it on the PATH",
                cmd!(shell, "micromamba create --quiet --yes --prefix {folder}").args([
                    "--override-channels",
                    "--channel",
                    "conda-forge",
                ]),
            ),
        };
        ensure!(probe.ignore_stderr().read().is_ok(), "its installer is missing: {remedy}");
        Ok(install.args(self.packages).run()?)
    }
}

/// The folder of installations and of what is built with them. It survives `cargo clean`.
pub(crate) fn home(shell: &Shell) -> Result<PathBuf> {
    let cache = || {
        variable(shell, "XDG_CACHE_HOME").or_else(|| Some(variable(shell, "HOME")?.join(".cache")))
    };
    let home = variable(shell, "WARPWAVE_TOOLS_DIR")
        .or_else(|| Some(cache()?.join("warpwave-tools")))
        .context("there is no home folder for toolchains; set WARPWAVE_TOOLS_DIR")?;
    Ok(shell.create_dir(path::absolute(home)?)?)
}

fn variable(shell: &Shell, name: &str) -> Option<PathBuf> {
    shell.var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
