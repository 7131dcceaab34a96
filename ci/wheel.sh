#!/usr/bin/env bash
# Installs the Python package from the wheel that its sdist gives and from git, each into a fresh
# environment outside the checkout, and runs its tests on the emulator. MATURIN and PYTORCH_PYTHON
# name the tools.
set -euxo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Both builds share their dependencies. The folder is their own, as Cargo cannot tell the crates of
# git's copy from those of the checkout.
export CARGO_TARGET_DIR=$work/target CARGO_PROFILE_DEV_DEBUG=false
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONPATH

# install ENVIRONMENT PIP-ARGUMENTS...
install() {
  "$PYTORCH_PYTHON" -m venv --without-pip "$work/$1"
  "$PYTORCH_PYTHON" -m pip --python "$work/$1" install --quiet "${@:2}"
  "$work/$1/bin/python" -c "import warpwave"
  "$PYTORCH_PYTHON" -m pip --python "$work/$1" install --quiet --no-compile numpy==2.5.2
  WARPWAVE_DEVICE=emu "$work/$1/bin/python" "$checkout/ci/installed_package.py"
}

"$MATURIN" sdist --manifest-path crates/python/Cargo.toml --out "$work"
commit=$(git rev-parse HEAD)
cd "$work"
mkdir sdist
tar --extract --strip-components 1 --directory sdist --file warpwave-*.tar.gz
cmp sdist/LICENSE "$checkout/LICENSE"
(cd sdist && "$MATURIN" build --profile dev --out ../wheels)
install wheel --no-index wheels/warpwave-*-abi3-*.whl
MATURIN_PEP517_ARGS="--profile dev" install git "git+file://$checkout@$commit#subdirectory=crates/python"

# The wheel's environment now also sees PyTorch and pytest.
"$PYTORCH_PYTHON" -m venv --without-pip --system-site-packages wheel
cp -r "$checkout"/crates/python/{tests,examples} .
WARPWAVE_TEST_DEVICE=emu wheel/bin/python -m pytest --quiet --numprocesses auto --maxprocesses 4 tests
