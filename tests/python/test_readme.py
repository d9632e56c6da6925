import re
from pathlib import Path

import numpy as np
import pytest

import manual_inputs
import restride as rs
from support import assert_same, filled

ROOT = Path(__file__).parents[2]


@pytest.mark.usefixtures("folder", "safetensors")
def test_the_three_jobs_run():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    frames, maps = filled((10, 256, 256, 3), "u1"), filled((5, 40, 50), "f4")
    manual_inputs.make(example)
    rs.view(maps).with_dims("time", "y", "x").save("maps.zarr", "t", chunks={"time": 1})
    exec(example, names := {"frames": frames})
    crops = frames[[9, 2, 5], 16:240, 16:240, ::-1].transpose(0, 3, 1, 2)
    assert_same(names["batch"], crops * np.float32(1 / 255))
    assert rs.open("converted", "h.0.mlp.c_fc.weight").shape == (64, 768)
    assert rs.info("series.zarr")[0].chunks == (5, 32, 32)


@pytest.mark.usefixtures("folder")
def test_each_line_gives_what_the_other_librarys_does(torch, xarray, einops):
    a = np.arange(20.0).reshape(4, 5)
    np.save("a.npy", a)
    ds = xarray.Dataset({"t": (("time", "y", "x"), np.arange(24.0).reshape(2, 3, 4))})
    names = {"np": np, "rs": rs, "torch": torch, "einops": einops, "xr": xarray, "ds": ds}
    names |= {"a": a, "rows": [3, 0], "x": torch.rand(2, 3, 4, 6), "picks": torch.tensor([1, 1])}
    page = (ROOT / "docs/coming-from.md").read_text().partition("## Differences")[0]
    pairs = re.findall(r"^\| `(.*)` \| `(.*)` \|$", page, re.MULTILINE)
    assert len(pairs) > 15
    for theirs, ours in pairs:
        assert_same(np.asarray(eval(ours, names)), np.asarray(eval(theirs, names)))


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
