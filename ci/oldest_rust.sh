#!/usr/bin/env bash
# Runs the README's two commands as on a fresh machine: with the Rust that Cargo.toml claims, which
# is in OLDEST_RUST_BIN, with a C++ compiler, and with no other program or variable.
set -euxo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

claimed=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
[[ $("$OLDEST_RUST_BIN/rustc" --version) == "rustc $claimed."* ]]

mkdir "$work/bin"
ln -s "$OLDEST_RUST_BIN"/{cargo,rustc,rustdoc} "$work/bin"
for program in c++ cc ar as ld; do
  ln -s "$(command -v $program)" "$work/bin"
done

"$work/bin/cargo" fetch --locked
fresh=(env --ignore-environment PATH="$work/bin" HOME="$work" CARGO_TARGET_DIR="$work/target")
fresh+=(CARGO_HOME="${CARGO_HOME:-$HOME/.cargo}" CARGO_NET_OFFLINE=true)
"${fresh[@]}" cargo run --release --example quickstart
"${fresh[@]}" cargo xtask test
