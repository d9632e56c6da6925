"""Sharded checkpoints, beside transformers and huggingface_hub."""

import json
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from commands import convert, refuses, snapshot
from support import assert_same, filled, run_python

pytestmark = pytest.mark.usefixtures("folder")

INDEX = Path("model/model.safetensors.index.json")
SHARDS = [f"model-0000{k}-of-00003.safetensors" for k in (1, 2, 3)]
ARRAYS = {f"w{k}": filled(10, "f4", k) for k in range(6)}


@pytest.fixture
def model(folder):
    rs.save("model", ARRAYS, max_shard_size=80)
    Path("model/config.json").write_text("{}")


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def assert_holds(path, arrays):
    found = rs.open_all(path)
    assert set(found) == set(arrays)
    for name, expected in arrays.items():
        assert_same(found[name].copy(), expected)


def edit_index(**changes):
    index = json.loads(INDEX.read_text())
    changed = index["weight_map"] | changes
    INDEX.write_text(json.dumps({"weight_map": {k: v for k, v in changed.items() if v}}))


def test_a_real_model_gives_the_same_logits(torch, transformers, huggingface_hub):
    try:
        patterns = ["config.json", "model.safetensors"]
        cached = huggingface_hub.snapshot_download("google/flan-t5-small", allow_patterns=patterns)
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    tokens = torch.arange(5, 17)[None]

    def load(folder):
        kind = transformers.AutoModelForSeq2SeqLM
        model, report = kind.from_pretrained(folder, output_loading_info=True)
        assert not report["missing_keys"]
        with torch.no_grad():
            return model, model(tokens, decoder_input_ids=tokens).logits

    original, logits = load(cached)
    rs.save("ours", rs.open_all(cached), max_shard_size="100MB")
    original.config.save_pretrained("ours")
    assert len(names("ours")) > 4
    assert torch.equal(load("ours")[1], logits)

    original.save_pretrained("theirs", max_shard_size="80MB")
    twice_turned = {name: view.T.flip().T.flip() for name, view in rs.open_all("theirs").items()}
    rs.save("theirs", twice_turned, max_shard_size="200MB", force=True)
    assert len(list(Path("theirs").glob("*.safetensors"))) == 2
    assert torch.equal(load("theirs")[1], logits)


@pytest.mark.parametrize("size", [100, 400, "1KB", "1GB"])
def test_shards_are_those_of_huggingface_hub(torch, huggingface_hub, size):
    layers = lambda: torch.nn.Sequential(*(torch.nn.Linear(n, 7) for n in (3, 30, 9, 2)))  # noqa: E731
    state, again = layers().state_dict(), layers()
    Path("theirs").mkdir()
    huggingface_hub.save_torch_state_dict(state, "theirs", max_shard_size=size)
    rs.save("ours", state, max_shard_size=size)
    assert names("ours") == names("theirs")
    for index in Path("theirs").glob("*.json"):
        assert json.loads(Path("ours", index.name).read_text()) == json.loads(index.read_text())
    assert_holds("theirs", state)
    huggingface_hub.load_torch_model(again, "ours", strict=True)
    assert all(map(torch.equal, again.state_dict().values(), state.values()))


@pytest.mark.usefixtures("model")
def test_it_is_read_by_folder_or_index():
    assert names("model") == ["config.json", *SHARDS, INDEX.name]
    assert_holds("model", ARRAYS)
    assert_holds(INDEX, ARRAYS)
    assert_same(rs.open("model", "w3").copy(), ARRAYS["w3"])
    assert len(rs.info("model")) == 6
    again = "import pickle; print(pickle.loads(pickle.dumps(rs.open_all('model')['w5'])).tolist())"
    assert run_python(again) == str(ARRAYS["w5"].tolist())


@pytest.mark.usefixtures("model")
def test_resharding_in_place_retires_the_old_files_and_no_others():
    rs.save("model/adapter.safetensors", {"a": [1]})
    with pytest.raises(FileExistsError):
        rs.save("model", ARRAYS, max_shard_size=120)
    for size, count in (120, 3), (999, 1), (40, 7):
        rs.save("model", rs.open_all("model"), max_shard_size=size, force=True)
        assert (names("model")[:2], len(names("model"))) == (
            ["adapter.safetensors", "config.json"],
            2 + count,
        )
        assert_holds("model", ARRAYS)


@pytest.mark.parametrize(
    ("index", "stem"),
    [("unet.safetensors.index.json", "unet"), ("model.safetensors.index.fp16.json", "model.fp16")],
)
def test_other_names_are_given_by_the_index_and_kept_in_place(index, stem):
    rs.save(f"a/{index}", ARRAYS, max_shard_size=120)
    assert names("a") == [*(f"{stem}-0000{k}-of-00002.safetensors" for k in (1, 2)), index]
    refuses("--force", "a", "a", "--max-shard-size", "1GB")
    refuses("--max-shard-size", "a", "a", "--force")
    for dtype in "float64", "float16":
        convert("a", "a", "--cast", dtype, "--max-shard-size", "1GB", "--force")
        assert names("a") == [f"{stem}.safetensors"]
    assert_holds("a", {name: a.astype("f2") for name, a in ARRAYS.items()})


@pytest.mark.usefixtures("model")
def test_the_command_shards_and_merges():
    convert("model", "halves", "--cast", "float16", "--max-shard-size", "60")
    assert len(names("halves")) == 3
    convert("halves", "one.safetensors")
    assert_holds("one.safetensors", {name: a.astype("f2") for name, a in ARRAYS.items()})
    refuses("--force", "one.safetensors", "model", "--max-shard-size", "1GB")
    refuses("shards", "model", "model", "--max-shard-size", "1GB", "--name", "w0", "--force")
    refuses("folder", "model", "two.safetensors", "--max-shard-size", "1GB")


@pytest.mark.usefixtures("model")
def test_an_error_leaves_the_old_checkpoint():
    np.save("short.npy", np.ones(9999))
    damaged = rs.open("short.npy")
    Path("short.npy").write_bytes(b"")
    before = snapshot()
    for path in "model", "fresh":
        with pytest.raises(OSError, match=r"short\.npy"):
            rs.save(path, ARRAYS | {"last": damaged}, max_shard_size=80, force=True)
    assert snapshot() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.usefixtures("model")
def test_a_signal_leaves_the_old_checkpoint(name):
    before, number = names("model"), getattr(signal, name)
    status = run_python(f"""
        import os, pathlib, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if not (child := os.fork()):
            large = rs.view(np.arange(1 << 20)).broadcast_to((1 << 11, 1 << 20))
            rs.save("model", dict(w0=[1], w1=large), max_shard_size=8, force=True)
            os._exit(0)
        while not list(pathlib.Path("model").glob(".restride-*")):
            time.sleep(0.005)
        time.sleep(0.05)
        os.kill(child, {number})
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert int(status) == -number
    assert [it for it in names("model") if name != "SIGKILL" or it[0] != "."] == before
    assert_holds("model", ARRAYS)


@pytest.mark.parametrize(
    ("damage", "error", "cause"),
    [
        (lambda: Path("model", SHARDS[1]).unlink(), FileNotFoundError, SHARDS[1]),
        (lambda: Path("model", SHARDS[1]).write_text("version 1"), ValueError, SHARDS[1]),
        (INDEX.unlink, ValueError, "no index"),
        (lambda: INDEX.write_text("{"), ValueError, "bad index"),
        (lambda: INDEX.write_text("[]"), ValueError, "no weight_map"),
        (lambda: edit_index(extra=SHARDS[0]), ValueError, f'{SHARDS[0]}.*lacks "extra"'),
        (lambda: edit_index(w0=None), ValueError, f'{SHARDS[0]}.*has "w0"'),
        (lambda: edit_index(w0=SHARDS[1]), ValueError, f'{SHARDS[0]}.*has "w0"'),
        (lambda: edit_index(x="../x.safetensors"), ValueError, "not in the index's folder"),
        (lambda: edit_index(x=str(Path.cwd() / "x.safetensors")), ValueError, "not in the index's"),
    ],
)
@pytest.mark.usefixtures("model")
def test_damage_is_named(damage, error, cause):
    rs.save("x.safetensors", {"x": [1]})
    damage()
    with pytest.raises(error, match=cause):
        rs.open_all("model")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
@pytest.mark.usefixtures("model")
def test_links_into_a_cache_are_read_and_their_targets_never_written():
    Path("blobs").mkdir()
    for number, path in enumerate(sorted(Path("model").iterdir())):
        path.rename(f"blobs/{number}")
        path.symlink_to(f"../blobs/{number}")
    assert_holds("model", ARRAYS)
    assert_holds(INDEX, ARRAYS)
    blobs = {path: path.read_bytes() for path in Path("blobs").iterdir()}
    flipped = {name: view[::-1] for name, view in rs.open_all("model").items()}
    rs.save("model", flipped, max_shard_size=80, force=True)
    assert_holds("model", {name: a[::-1] for name, a in ARRAYS.items()})
    assert blobs == {path: path.read_bytes() for path in Path("blobs").iterdir()}
