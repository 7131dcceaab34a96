#!/usr/bin/env bash
# Runs the examples and a small benchmark on the device that the argument names.
set -euxo pipefail
export WARPWAVE_DEVICE=$1

cargo build --workspace --examples --bin bench
built=${CARGO_TARGET_DIR:-target}/debug
files=$(mktemp -d)
trap 'rm -r "$files"' EXIT

"$built/examples/devices"
"$built/examples/quickstart"
"$built/examples/group_by_join"
"$built/examples/moe_routing"

"$built/examples/edges_to_csr"
printf '\xef\xbb\xbf# From\tTo\r\n10\t30\r\n10\t20\r\n30\t10\r\n\r\n' >"$files/edges.txt"
"$built/examples/edges_to_csr" "$files/edges.txt" >"$files/report"
grep "^3 vertices, 3 edges, at most 2 " "$files/report"
"$built/examples/edges_to_csr" /dev/null

if [[ $1 == cuda* ]]; then
  "$built/examples/cudarc_argsort"
elif CUDA_VISIBLE_DEVICES='' "$built/examples/cudarc_argsort" 2>"$files/report"; then
  exit 1
else
  grep "cannot run without an NVIDIA GPU" "$files/report"
fi

python3 ci/npy_file.py write "$files/in.npy"
"$built/examples/npy" "$files/in.npy" "$files/out.npy"
python3 ci/npy_file.py check "$files/out.npy"

python3 ci/safetensors_file.py write "$files/in.safetensors"
"$built/examples/quantize" "$files/in.safetensors" "$files/out.safetensors" --format mxfp4
python3 ci/safetensors_file.py check "$files/out.safetensors"
# A second run, in place, finds nothing left to quantize and loses nothing.
"$built/examples/quantize" "$files/out.safetensors" "$files/out.safetensors" --format nvfp4
python3 ci/safetensors_file.py check "$files/out.safetensors"

"$built/bench" --device "$1" --shrink 12
"$built/bench" --device "$1" --shrink 0 sweep --widths 4 --sizes 700,3001 --runs 1 \
  --data uniform,keep-half,runs-of-8 --out "$files/points.jsonl"
"$built/bench" plot "$files/points.jsonl" "$files/plots"
grep -q "warpwave, uniform" "$files/plots/sort.svg"
