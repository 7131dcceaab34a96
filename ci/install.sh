#!/usr/bin/env bash
# Packages every published crate. A crate outside the checkout then runs the quickstart with each
# backend's feature, from those packages and from git.
set -euxo pipefail
checkout=$PWD
target=$(python3 ci/packages.py target)
read -ra published <<<"$(python3 ci/packages.py published)"
app=$(mktemp -d)
trap 'rm -rf "$app"' EXIT

rm -rf "$target/install"
cargo package --quiet --no-verify --allow-dirty --target-dir "$target/install" \
  "${published[@]/#/--package=}"
for name in "${published[@]}"; do
  mkdir -p "$app/packages/$name"
  # A package's files all have one old date, by which Cargo would take an earlier build for fresh.
  tar --extract --touch --strip-components 1 --directory "$app/packages/$name" \
    --file "$target/install/package/$name"-[0-9]*.crate
done
python3 ci/packages.py check "$app"/packages/*

# The working tree as a repository. Its place is fixed, as Cargo keeps a copy for each URL.
repository=$target/install/repository
git init --quiet "$repository"
in_repository=(git --git-dir "$repository/.git" -c user.name=ci -c user.email= -c commit.gpgsign=false)
"${in_repository[@]}" add --all
"${in_repository[@]}" commit --quiet --no-verify --message "The working tree"

cargo build --workspace --bin hip-double --examples
rocm_double=$("$target/debug/hip-double")

cd "$app"
mkdir -p .cargo src/bin
cp packages/warpwave/examples/quickstart.rs src/bin/outside-quickstart.rs
sed -n '/^```rust$/,/^```$/ { /^```/d; p }' packages/warpwave/README.md >src/bin/outside-readme.rs
# The step that docs/backends.md asks of those who turn on `hip`.
echo "[target.$(rustc --print host-tuple).amdhip64]" >.cargo/config.toml

# With the checkout's target folder, lock file and profile, most dependencies are built already.
export CARGO_TARGET_DIR=$target
# depend SOURCE: writes the manifest, with SOURCE among the keys of the dependency.
depend() {
  cp "$checkout/Cargo.lock" .
  cat >Cargo.toml <<TOML
[package]
name = "outside"
edition = "2024"

[features]
cuda = ["warpwave/cuda"]
emu = ["warpwave/emu"]
hip = ["warpwave/hip"]

[dependencies]
anyhow = "1"
fastrand = "2"
warpwave = { $1, default-features = false }

[profile.dev]
debug = "line-tables-only"
package = { corosensei.opt-level = 3, sha2.opt-level = 3 }
TOML
}

# run BACKEND PROGRAM
run() {
  WARPWAVE_DEVICE=$1 cargo run --features "$1" --bin "outside-$2"
}

run_each_backend() {
  run emu quickstart
  for backend in cuda hip; do
    # Without such a GPU, the program must start and say what is missing.
    run $backend quickstart 2>errors ||
      grep -E "^Error: (.*(NVIDIA|NVRTC|ROCm|hipRTC).* is not available|cannot open $backend:0)" errors ||
      { cat errors && false; }
  done
  # The quickstart's size for a GPU is too much for the stand-in.
  ROCM_PATH=$rocm_double run hip readme
}

depend "$(grep --max-count 1 '^version = ' packages/warpwave/Cargo.toml)"
echo "[patch.crates-io]" >>Cargo.toml
for name in "${published[@]}"; do
  echo "$name.path = \"packages/$name\"" >>Cargo.toml
done
run_each_backend

depend "git = \"file://$repository\""
run_each_backend
