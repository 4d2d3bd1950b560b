# shellcheck shell=bash
# Puts maturin, zig and cargo-zigbuild in PATH. zig can link against an older glibc than the
# machine's.
python3 -m venv target/zig
target/zig/bin/pip install --quiet --disable-pip-version-check 'maturin[zig]>=1.7,<2' cargo-zigbuild
PATH=$PWD/target/zig/bin:$PATH
