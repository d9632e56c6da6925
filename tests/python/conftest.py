import importlib
import os

import pytest
from hypothesis import HealthCheck, settings

import gpu_libraries

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("RESTRIDE_EXAMPLES", 300)),
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def library(name):
    """A fixture for an optional library. CI must have them all."""

    @pytest.fixture(name=name, scope="session")
    def fixture():
        return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)

    return fixture


torch, jax, einops, ml_dtypes = map(library, ["torch", "jax", "einops", "ml_dtypes"])
safetensors, zarr, dask, distributed = map(library, ["safetensors", "zarr", "dask", "distributed"])
xarray, numcodecs = map(library, ["xarray", "numcodecs"])
h5py, netCDF4, nibabel, tifffile = map(library, ["h5py", "netCDF4", "nibabel", "tifffile"])
moto, obstore = map(library, ["moto", "obstore"])
transformers, huggingface_hub, gguf = map(library, ["transformers", "huggingface_hub", "gguf"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def on_standin():
    if not gpu_libraries.ON_STANDIN:
        gpu_libraries.lacking("needs tests/standin/run")


@pytest.fixture(params=gpu_libraries.NAMES)
def gpu(request, monkeypatch):
    return gpu_libraries.load(request.param, monkeypatch)


@pytest.fixture
def toy():
    return gpu_libraries.toy()
