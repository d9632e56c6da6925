import re
from pathlib import Path

README = Path(__file__).parents[2] / "README.md"


def test_the_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert (
        names["batch"][0, :, 0, 0].tolist()
        == names["np"].float32([-2.118, -2.036, -1.804]).tolist()
    )
    assert names["planar"].flags.c_contiguous
