# Builds the Python package on each system, and tests the wheel that users would get.
name: wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - run: python -m pip install dist/*.whl pytest hypothesis ml_dtypes h5py xarray zarr "dask[array]"
      # A test that lacks a library, or needs Linux, then says so and is skipped.
      - run: env -u CI python -m pytest tests/python/test_{chains,indexing,joins,reductions,open,save,zarr,dims,xarray,stored_pickles}.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist
