"""Small versions of the files that the examples in docs/ take for granted."""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def samples(path):
    path.parent.symlink_to(ROOT / "examples")


def volume(path):
    np.save(path, random(20, 30, 40))


def recording(path):
    """Two seconds of 384 channels."""
    np.resize(np.arange(-15_000, 15_011, dtype=np.int16), (60_000, 384)).tofile(path)


def gpt2(path):
    from safetensors.numpy import save_file

    shapes = {
        "wte.weight": (50, 768),
        "h.0.attn.c_attn.weight": (768, 2304),
        "h.0.attn.c_attn.bias": (2304,),
        "h.0.mlp.c_fc.weight": (768, 64),
    }
    save_file({name: random(*shape) for name, shape in shapes.items()}, path, {"format": "pt"})


def pickled(path):
    import torch

    torch.save(torch.nn.Linear(3, 2).state_dict(), path)


def for_llama_cpp(path):
    import gguf

    writer, kind = gguf.GGUFWriter(path, "llama"), gguf.GGMLQuantizationType.BF16
    weight = gguf.quantize(np.arange(6, dtype=np.float32).reshape(2, 3), kind)
    writer.add_tensor("output.weight", weight, raw_dtype=kind)
    writer.add_tensor("output_norm.weight", random(3))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def network(path):
    from onnx_support import Graph, onnx

    graph = Graph()
    image = graph.input(1, 3, 8, 8, name="image")
    features = graph.op("Conv", [image, graph.weights(4, 3, 1, 1)], (1, 4, 8, 8))
    active = graph.op("Relu", [graph.transpose(features, 0, 2, 3, 1)])
    onnx.save(graph.model(graph.transpose(active, 0, 3, 1, 2)), path)


MAKERS = {
    "examples/image.npy": samples,
    "volume.npy": volume,
    "probe.bin": recording,
    "model.safetensors": gpt2,
    "pytorch_model.bin": pickled,
    "model.gguf": for_llama_cpp,
    "model.onnx": network,
}


def make(examples):
    """Makes the files that these examples name, in the working directory."""
    for name, maker in MAKERS.items():
        if name in examples:
            maker(Path(name))
