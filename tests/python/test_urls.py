"""Files and stores at URLs, on servers that the tests start. All keys are made up and static."""

import http.client
import itertools
import os
import pickle
import re
import signal
import subprocess
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import restride as rs
import servers
from commands import COMMAND, convert, run
from support import assert_same, counting, filled, run_python

pytestmark = pytest.mark.usefixtures("folder")
BUCKETS = (f"bucket-{number}" for number in itertools.count())
SECRET = servers.KEYS["secret_access_key"]


@pytest.fixture(scope="module")
def port(moto):
    with servers.moto() as port:
        yield port


@pytest.fixture
def s3(port, monkeypatch):
    """A proxy in front of a new bucket, for which the environment has the address and the keys."""
    bucket = next(BUCKETS)

    def ask(method, target):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        # moto reads the service from this, and checks no signature.
        scope = "AWS4-HMAC-SHA256 Credential=tests/20260101/us-east-1/s3/aws4_request, Signature=0"
        connection.request(method, f"/{bucket}{target}", None, {"Authorization": scope})
        text = connection.getresponse().read().decode()
        connection.close()
        return text

    ask("PUT", "")
    with servers.Server(port) as server:
        server.root, server.ask = f"s3://{bucket}", ask
        server.keys = lambda query="": re.findall("<Key>(.*?)</Key>", ask("GET", query))
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in (servers.KEYS | {"endpoint_url": server.url}).items():
            monkeypatch.setenv(f"AWS_{name.upper()}", value)
        yield server


@pytest.fixture
def web():
    with servers.Server() as server:
        yield server


def failing(status, pattern, method="GET", times=None):
    """A fault for the requests whose targets match. Its body repeats all that the request had."""
    count = itertools.count()

    def fault(request):
        matches = request.method == method and re.search(pattern, request.target)
        if matches and (times is None or next(count) < times):
            echo = f"{request.target}{request.headers}{SECRET}"
            return status, {}, f"<Error><Code>Planned</Code>{echo}</Error>".encode()
        return None

    return fault


def dataset(xarray):
    values = filled((6, 4, 5), "f4")
    coordinates = {"time": np.arange(6), "y": np.arange(4) * 0.5, "height": 2.0}
    return xarray.Dataset({"t": (("time", "y", "x"), values)}, coordinates, {"title": "made up"})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.npy", {}),
        ("a b+c%20.npy", {"order": "F"}),
        ("a.npz", {}),
        ("a.npz", {"compress": True}),
        ("a.safetensors", {}),
        ("a.zarr", {"chunks": (30, 7, 9)}),
        ("a.zarr", {"chunks": (30, 7, 9), "codec": "none", "zarr_format": 2}),
        ("a.zarr", {"chunks": (30, 10, 9), "shards": (60, 20, 18)}),
        ("deep/er/a", {"format": "zarr"}),
    ],
)
def test_every_format_goes_to_a_bucket_and_comes_back(s3, name, options):
    a, url = filled((70, 20, 25), "f4"), f"{s3.root}/{name}"
    a[:30] = 0
    rs.view(a).save(url, **options)
    view = rs.open(url)
    assert_same(view.copy(), a)
    assert_same(view[[60, 3], ::-3].T.copy(), a[[60, 3], ::-3].T)
    assert view.max() == a.max()
    assert rs.info(url)[0].shape == a.shape
    with pytest.raises(FileExistsError):
        view.save(url, **options)
    view.flip(0)[:40].save(url, force=True, **options)
    assert_same(rs.open(url).copy(), a[::-1][:40])
    assert not any("restride" in key for key in s3.keys(""))


@pytest.mark.parametrize("name", ["a.npy", "a b.npz", "a.safetensors", "a.zarr", "a.raw"])
def test_every_format_is_read_over_http(web, name):
    a = filled((300, 200), "i4")
    rs.view(a).save(name)
    raw = {"dtype": "i4", "shape": a.shape} if name == "a.raw" else {}
    view = rs.open(f"{web.url}/{name.replace(' ', '%20')}?token=abc", **raw)
    assert_same(rs.View.concatenate([view[5:], view[:5]]).T.copy(), np.roll(a, -5, 0).T)
    assert {request.query for request in web.requests} == {"token=abc"}
    with pytest.raises(ValueError, match="HTTP is only read"):
        view.save(f"{web.url}/b.npy")


def test_a_group_over_http_needs_consolidated_metadata_or_a_name(web, xarray):
    rs.save("plain.zarr", {"a": counting(3)})
    assert rs.open(f"{web.url}/plain.zarr", "a").tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="no consolidated metadata"):
        rs.open_all(f"{web.url}/plain.zarr")
    for version in 2, 3:
        rs.save(f"{version}.zarr", dataset(xarray), zarr_format=version)
        convert(f"{web.url}/{version}.zarr", f"copy{version}.zarr", "--flip", "y")
        expected = dataset(xarray).isel(y=slice(None, None, -1))
        xarray.testing.assert_identical(xarray.open_zarr(f"copy{version}.zarr").load(), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_text_that_cannot_be_decoded_is_copied_from_a_url(web, xarray):
    given = dataset(xarray).assign_coords(x=np.array(list("abcde"), object))
    given.to_zarr("a.zarr")
    convert(f"{web.url}/a.zarr", "b.zarr", "--index", "time=2:4")
    xarray.testing.assert_identical(xarray.open_zarr("b.zarr").load(), given.isel(time=[2, 3]))


def test_a_checkpoint_is_written_read_and_replaced(s3, web):
    arrays = {name: filled((50, 10), "f4", seed) for seed, name in enumerate("abc")}
    rs.save(f"{s3.root}/model", arrays, max_shard_size=2000)
    assert s3.requests[-1].path.endswith("index.json")
    rs.save("model", rs.open_all(f"{s3.root}/model/"), max_shard_size=4000)
    for name, view in rs.open_all(f"{web.url}/model").items():
        assert_same(view.copy(), arrays[name])
    with pytest.raises(FileExistsError):
        rs.save(f"{s3.root}/model", arrays, max_shard_size=4000)
    rs.save(f"{s3.root}/model", rs.open_all(f"{s3.root}/model"), max_shard_size="1M", force=True)
    assert s3.keys() == ["model/model.safetensors"]
    assert_same(rs.open(f"{s3.root}/model", "b").copy(), arrays["b"])


def test_an_array_saved_by_name_leaves_the_others_in_an_object(s3):
    url = f"{s3.root}/a.npz"
    for name in "ab":
        rs.view(counting(3)).save(url, name, force=True)
    assert list(rs.open_all(url)) == ["a", "b"]
    with pytest.raises(ValueError, match="would lose"):
        rs.open(url, "a").save(url, force=True)


@pytest.mark.parametrize("version", [2, 3])
def test_writers_side_by_side_join_one_dataset(s3, xarray, obstore, zarr, version):
    url, given = f"{s3.root}/a.zarr", dataset(xarray)
    rs.save(url, given, zarr_format=version)
    t = rs.open(url, "t")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: t.save(url, name), "uvw"))
    store = obstore.store.S3Store.from_url(url, client_options={"allow_http": True})
    found = xarray.open_zarr(zarr.storage.ObjectStore(store, read_only=True), consolidated=True)
    xarray.testing.assert_identical(found.load(), given.assign(u=given.t, v=given.t, w=given.t))
    before = s3.keys()
    for cause, save in [
        ("part", lambda: t.flip("y").save(url, "flipped")),
        ("length", lambda: t[:2].save(url, "short")),
    ]:
        with pytest.raises(ValueError, match=cause):
            save()
    rs.save("other.zarr", given.assign_coords(y=given.y + 1))
    with pytest.raises(ValueError, match="part"):
        rs.open("other.zarr", "t").save(url, "shifted")
    with pytest.raises(ValueError, match="part"):
        t.save("other.zarr", "shifted")
    assert s3.keys() == before


def test_a_store_replaces_nothing_that_is_not_one(s3):
    view = rs.view(counting(3))
    view.save(f"{s3.root}/a.zarr")
    for name in "a.zarr/notes.npy", "b.zarr/1/2.npy":
        view.save(f"{s3.root}/{name}")
    before = s3.keys()
    for name, cause in ("a.zarr", "notes.npy"), ("b.zarr", "ordinary directory"):
        with pytest.raises(ValueError, match=cause):
            view.save(f"{s3.root}/{name}", force=True)
    assert s3.keys() == before


def test_a_slice_of_a_tensor_takes_little_more_than_its_bytes(web):
    arrays = {f"w{number}": filled((256, 4096), "f4", number) for number in range(3)}
    rs.save("a.safetensors", arrays)
    for key in np.s_[64:128], np.s_[:, 1024:2048]:
        web.sent.clear()
        found = rs.open(f"{web.url}/a.safetensors", "w1")[key].copy()
        assert_same(found, arrays["w1"][key])
        assert sum(web.sent) <= found.nbytes + (16 << 10)


def test_chunks_are_fetched_side_by_side_and_each_once(web):
    a, under_way, most = filled((200, 64), "f4"), set(), []
    rs.view(a).save("a.zarr", chunks=(1, 64))

    def watch(request):
        under_way.add(id(request))
        for _ in range(200 * ("/c/" in request.path)):
            most.append(len(under_way))
            if max(most) >= 16:
                break
            time.sleep(0.01)
        under_way.remove(id(request))

    web.fault = watch
    assert_same(rs.open(f"{web.url}/a.zarr").copy(), a)
    assert max(most) >= 16
    assert sum("/c/" in request.path for request in web.requests) == 200


@pytest.mark.parametrize("name", ["a.npy", "a.zarr"])
def test_passing_failures_are_tried_again(s3, name):
    a, url = filled((300, 200), "f8"), f"{s3.root}/{name}"
    s3.fault = failing(503, "npy|/c/", "PUT", times=2)
    rs.view(a).save(url)
    s3.fault, s3.cuts = failing(500, "npy|/c/", times=2), 1
    assert_same(rs.open(url).copy(), a)
    assert s3.cuts == 0


@pytest.mark.parametrize(
    ("status", "kind"), [(403, PermissionError), (400, OSError), (500, OSError)]
)
def test_a_failed_request_is_never_the_fill_value(s3, status, kind):
    url = f"{s3.root}/a.zarr"
    rs.view(counting(4, 2)).save(url, chunks=(1, 2))
    s3.fault = failing(status, "/c/2/0")
    with pytest.raises(kind, match=rf"a.zarr: chunk c/2/0: the server answered {status}.*Planned"):
        rs.open(url).save("a.npy")
    assert not Path("a.npy").exists()


def test_what_changes_after_it_is_opened_is_an_error(s3):
    for name in "a.npy", "a.zarr":
        url = f"{s3.root}/{name}"
        rs.view(counting(4, 3)).save(url)
        view, stored = rs.open(url), pickle.dumps(rs.open(url))
        rs.view(counting(4, 3)).astype("f8").save(url, force=True)
        for use in view.copy, lambda stored=stored: pickle.loads(stored):
            with pytest.raises(OSError, match="changed"):
                use()
    s3.ask("DELETE", "/a.zarr/zarr.json")
    with pytest.raises(OSError, match="changed"):
        view.copy()


def test_a_shard_that_changes_between_its_index_and_its_chunks_is_an_error(web):
    rs.view(counting(4, 3)).save("a.zarr", chunks=(1, 3), shards=(4, 3))

    def touch(request):
        if "/c/" in request.path and "bytes=-" not in request.headers["Range"]:
            os.utime("a.zarr/c/0/0", ns=(1, 1))

    web.fault = touch
    with pytest.raises(OSError, match="changed"):
        rs.open(f"{web.url}/a.zarr").copy()


def test_metadata_goes_last_and_a_failed_store_leaves_nothing(s3, xarray):
    rs.save(f"{s3.root}/a.zarr", dataset(xarray), chunks={"time": 1})
    puts = [request.path.split("a.zarr/")[1] for request in s3.requests if request.method == "PUT"]
    assert puts[-1] == "zarr.json"
    assert sorted(puts, key=lambda key: key.endswith("zarr.json")) == puts
    before = s3.keys()
    for pattern in "t/c/4", "b.zarr/zarr.json":
        s3.fault = failing(403, pattern, "PUT")
        with pytest.raises(PermissionError, match=r"^s3://bucket-\d+/b.zarr: "):
            rs.save(f"{s3.root}/b.zarr", dataset(xarray), chunks={"time": 1}, scratch=".")
        assert s3.keys() == before
    assert not list(Path().iterdir())


def test_a_replacement_that_fails_keeps_the_new_store(s3):
    url = f"{s3.root}/a.zarr"
    rs.view(counting(4)).save(url, chunks=1)
    s3.fault = failing(403, "/c/2", "PUT")
    with pytest.raises(OSError, match="the new one is in") as caught:
        rs.open(url).flip().save(url, force=True, scratch=".")
    kept = rs.open(str(caught.value).rpartition(" in ")[2])
    s3.fault = lambda request: None
    with pytest.raises(ValueError, match="was cut off"):
        kept.save(url)
    kept.save(url, force=True)
    assert rs.open(url).tolist() == [3, 2, 1, 0]


def test_a_large_file_goes_in_parts_which_are_aborted_after_a_failure(s3, request):
    a, url = filled((9 << 20,), "u2"), f"{s3.root}/a.npy"
    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(request):
        if "partNumber=1" in request.query:
            signal.raise_signal(signal.SIGINT)

    for s3.fault, kind in (
        (failing(403, "partNumber=2", "PUT"), OSError),
        (interrupt, KeyboardInterrupt),
    ):
        with pytest.raises(kind):
            rs.view(a).save(url)
        assert s3.keys() == s3.keys("?uploads") == []
    s3.fault = lambda request: None
    rs.view(a).save(url)
    assert_same(rs.open(url).copy(), a)


def test_no_secret_is_shown_or_pickled(s3, web, monkeypatch):
    np.save("a.npy", counting(3))
    for name in servers.KEYS:
        monkeypatch.setenv(f"AWS_{name.upper()}", "from-the-environment")
    options = servers.KEYS | {"endpoint": s3.url, "token": SECRET}
    rs.open("a.npy").save(f"{s3.root}/a.npy", storage_options=options)
    signed = f"{web.url.replace('//', f'//me:{SECRET}@')}/a.npy?signature={SECRET}"
    texts = []
    for server, url, given in (s3, f"{s3.root}/a.npy", options), (web, signed, None):
        view = rs.open(url, storage_options=given)
        texts += [repr(view), pickle.dumps(view), view.explain()]
        assert pickle.loads(pickle.dumps(view.flip())).tolist() == [2, 1, 0]
        server.fault = failing(403, "")
        for use in view.copy, lambda url=url, given=given: rs.open(url, storage_options=given):
            with pytest.raises(PermissionError) as caught:
                use()
            texts += traceback.format_exception_only(caught.value)
        texts.append(run(url, "b.npy").stderr)
    assert any("from-the-environment" in it.headers["Authorization"] for it in s3.requests)
    assert not [text for text in map(str, texts) if SECRET in text or "AKIA" in text]


def test_anon_signs_nothing(s3):
    rs.view(counting(3)).save(f"{s3.root}/a.npy")
    np.save("a.npy", counting(3))
    s3.requests.clear()
    s3.fault = lambda it: servers.serve_file(type(it)(path="a.npy", headers=it.headers))
    assert rs.open(f"{s3.root}/a.npy", storage_options={"anon": True}).tolist() == [0, 1, 2]
    convert(f"{s3.root}/a.npy", "b.npy", "--anon", "--storage-option", "region=eu-west-1")
    assert not any("Authorization" in request.headers for request in s3.requests)


def test_mistakes_in_a_url_or_its_options_are_named(s3, web):
    np.save("a.npy", counting(3))
    Path("empty.npy").touch()
    for url, options, kind, cause in [
        (f"{s3.root}/a.zarr", None, FileNotFoundError, "no such object or store"),
        (f"{s3.root}/a", None, FileNotFoundError, "no such object or store"),
        (f"{s3.root}/a.npy", {"secret": "x"}, ValueError, '"secret" is no storage option'),
        (f"{s3.root}/a.npy", {"client_kwargs": {}}, TypeError, "must be text"),
        (f"{s3.root}/a.npy?x=1", None, ValueError, "no query"),
        (f"{web.url}/empty.npy", None, ValueError, "it is empty"),
        ("ftp://host/a.npy", None, ValueError, '"ftp" is not known'),
        ("s3:///a.npy", None, ValueError, "no bucket"),
    ]:
        with pytest.raises(kind, match=cause):
            rs.open(url, storage_options=options)
    web.fault = lambda request: (200, {}, Path("a.npy").read_bytes())
    with pytest.raises(OSError, match="does not send parts"):
        rs.open(f"{web.url}/a.npy")


def test_a_forked_child_reads_through_connections_of_its_own(web):
    np.save("a.npy", counting(3))
    run_python(
        f"""
        import os, restride as rs
        view = rs.open("{web.url}/a.npy")
        view.copy()
        if os.fork() == 0:
            os._exit(view.tolist() != [0, 1, 2])
        assert os.wait()[1] == 0 and view.tolist() == [0, 1, 2]
        """,
        PYTHONWARNINGS="ignore",
    )


@pytest.mark.filterwarnings("ignore")
def test_workers_rechunk_between_urls_though_one_dies(s3, distributed, obstore, zarr):
    a = filled((16, 8, 8), "f4")
    rs.view(a).save(f"{s3.root}/frames.zarr", chunks=(1, 8, 8))

    def create(name, **sides):
        store = obstore.store.from_url(f"{s3.root}/{name}", client_options={"allow_http": True})
        return zarr.create_array(
            zarr.storage.ObjectStore(store), shape=a.shape, dtype="f4", **sides
        )

    def kill_a_worker(request):
        if "frames.zarr/c/9" in request.path and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", silence_logs=50, **options) as client:
        victims, s3.fault = list(client.run(os.getpid).values())[:1], kill_a_worker
        middle = create("middle.zarr", chunks=(4, 2, 8), shards=(4, 8, 8))
        rs.open(f"{s3.root}/frames.zarr").to_dask((4, -1, -1)).store(middle, lock=False)
        series = create("series.zarr", chunks=(16, 2, 8))
        rs.open(f"{s3.root}/middle.zarr").to_dask((-1, 2, 8)).store(series, lock=False)
    assert not victims
    assert_same(rs.open(f"{s3.root}/series.zarr").copy(), a)


def test_options_as_people_type_them_work_or_name_their_fault(s3, monkeypatch):
    path = f"{s3.root}/a.npy"
    rs.view(counting(3)).save(path)
    pasted = {key: f"{value}\n" for key, value in servers.KEYS.items()}
    pasted |= {"endpoint": f" {s3.url} ", "timeout": 30}
    assert rs.open(Path(path), storage_options=pasted).tolist() == [0, 1, 2]
    bare = s3.url.removeprefix("http://")
    faults = {"endpoint": bare, "region": "eu west", "token": "a\nb", "access_key_id": "clé"}
    for key, value in faults.items():
        with pytest.raises(ValueError, match=f'the storage option "{key}" must be'):
            rs.open(path, storage_options={key: value})
    with pytest.raises(ValueError, match="name of a bucket"):
        rs.open("s3://my{bucket}/a.npy")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bare)
    with pytest.raises(ValueError, match='"aws_endpoint_url" must be a URL'):
        rs.open(path)


@pytest.mark.parametrize(
    "words", ["info U U --json", "U", "onnx U b.onnx", "convert a.npy b.npy --flip U"]
)
def test_a_url_in_the_wrong_place_is_shown_without_its_secrets(web, words):
    np.save("a.npy", counting(3))
    url = web.url.replace("//", "//me:hidden@") + "/a.npy?sig=hidden"
    words = [url if word == "U" else word for word in words.split()]
    message = subprocess.run([COMMAND, *words], capture_output=True, text=True).stderr
    assert f"{web.url}/a.npy" in message
    assert "hidden" not in message
