"""Writes onnx/: graphs of our own, with what ONNX Runtime or PyTorch makes of them. Run it as generate_yolo.py."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from safetensors.numpy import save_file
from torch import nn
from torch.nn import functional

HERE = Path(__file__).parent
FOLDER = HERE / "onnx"
sys.path.insert(0, str(HERE.parents[1] / "tools" / "python"))
from originals import ultralytics  # noqa: E402

chance = np.random.default_rng(0)
expected = {}


def real(*shape):
    return chance.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


INPUTS = {"image": real(2, 4, 5, 6), "volume": real(1, 2, 4, 3, 5), "line": real(2, 2, 7), "a": real(3, 4)}
INPUTS |= {"b": real(3, 4), "n": ints([7, -7, 3, 0], [-5, 9, 2, -1], [4, 4, -8, 4]), "grid": real(2, 3, 2, 2)}


class Graph:
    """Each node that it is called for is an output. Arguments other than names become initializers."""

    def __init__(self, opset):
        self.opset, self.nodes, self.constants, self.outputs = opset, [], [], []

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.array(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, kind, *inputs, outputs=1, **attributes):
        names = [f"{kind}{len(self.nodes)}.{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, list(map(self.name_of, inputs)), names, **attributes))
        self.outputs += names
        return names[0]

    def moved(self, kind, x, since, **attributes):
        """For an operator whose first attribute became an input."""
        if self.opset < since:
            return self(kind, x, **attributes)
        return self(kind, x, ints(*attributes.pop(next(iter(attributes)))), **attributes)

    def save(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in INPUTS.items()
        ]
        outputs = list(map(helper.make_empty_tensor_value_info, self.outputs))
        graph = helper.make_graph(self.nodes, "cases", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        name = f"opset{self.opset}"
        onnx.save(model, FOLDER / f"{name}.onnx")
        results = onnxruntime.InferenceSession(FOLDER / f"{name}.onnx").run(None, INPUTS)
        expected.update({f"{name}/{key}": value for key, value in zip(self.outputs, results, strict=True)})


def add_elementwise(g):
    size = g("Abs", "a")
    for kind in [
        "Ceil",
        "Cos",
        "Elu",
        "Erf",
        "Exp",
        "Floor",
        "HardSigmoid",
        "Identity",
        "LeakyRelu",
        "Neg",
        "Reciprocal",
        "Relu",
        "Round",
        "Sigmoid",
    ]:
        g(kind, "a")
    for kind in ["Sin", "Softplus", "Tanh", "Dropout", "Sign", "Selu", "IsInf", "Sinh", "Cosh", "Tan", "Atan", "Size"]:
        g(kind, "a")
    for kind in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean", "PRelu"]:
        g(kind, "a", "b")
    g("IsNaN", g("Log", "a"))
    g("Asin", g("Tanh", "a")), g("Acos", g("Tanh", "a")), g("Sqrt", size), g("Pow", size, "b"), g("Pow", "a", 3.0)
    less, more = g("Less", "a", "b"), g("Greater", "a", 0.0)
    g("Where", g("And", less, more), "a", 2.0), g("Not", g("Or", less, more)), g("Xor", less, more), g("Equal", "n", 4)
    g("Div", "n", ints(2, -2, 3, -3)), g("Mod", "n", ints(2, -2, 3, -3)), g("Mod", "n", -3, fmod=1)
    g("Mod", "a", "b", fmod=1), g("Clip", "a", "", 0.5), g("Clip", "a", 0.0, 6.0), g("Cast", "a", to=6)
    g("PRelu", "image", real(4, 1, 1)), g("Add", "a", g("Constant", value=numpy_helper.from_array(real(4))))


def add_shapes(g):
    shape = g("Shape", "image")
    g("Reshape", "image", g("Concat", g("Slice", shape, ints(3), ints(4)), ints(0, -1), axis=0))
    g("ConstantOfShape", g("Shape", "a")), g("Range", g("Gather", shape, 2), -3, -2), g("Flatten", "line", axis=-1)
    g.moved("Squeeze", g.moved("Unsqueeze", "a", 13, axes=[-1, 0]), 13, axes=[0])
    g.moved("Split", "a", 13, split=[1, 3], axis=1, outputs=2)
    g("Transpose", "line"), g("Expand", "a", ints(2, 1, 1)), g("Tile", "a", ints(2, 1))
    for mode in ("DCR", "CRD"):
        g("DepthToSpace", g("Concat", "grid", "grid", "grid", "grid", axis=1), blocksize=2, mode=mode)
    g("SpaceToDepth", "grid", blocksize=2)
    for mode in ("constant", "reflect", "edge"):
        g("Pad", "a", ints(1, -1, 0, 2), 0.5, mode=mode)
    g("Slice", "a", ints(-1, 1), ints(-99, 99), ints(1, 0), ints(-2, 1)), g("NonZero", "n")
    picks = g("Mod", "n", 3, fmod=1)
    g("Gather", "b", picks, axis=1), g("GatherElements", "b", picks), g("ScatterND", "a", ints([2], [-3]), real(2, 4))
    g("GatherND", "line", ints([1, -2], [0, 0])), g("ScatterElements", "a", ints([1, 0, -1, 2]), real(1, 4))


def add_reductions(g):
    for kind in ["L1", "L2", "Max", "Mean", "Min", "Prod", "SumSquare", "LogSumExp"]:
        g.moved("Reduce" + kind, "line", 18, axes=[0, -1], keepdims=0)
    g.moved("ReduceSum", "n", 13, axes=[1]), g("ReduceMax", "a"), g("ArgMax", "a", axis=1), g("ArgMin", "a")
    g("CumSum", "a", 1, exclusive=1, reverse=1), g("TopK", "a", ints(2), largest=0, outputs=2)
    g("Softmax", "line", axis=1), g("LogSoftmax", "line"), g("GlobalAveragePool", "line"), g("GlobalMaxPool", "image")


def add_layers(g):
    g("MatMul", "image", real(6)), g("Gemm", "a", "b", real(4, 1), transA=1, alpha=0.5, beta=2.0)
    g("BatchNormalization", "line", real(2), real(2), real(2), abs(real(2)))
    g("InstanceNormalization", "line", real(2), real(2))
    g("Conv", "image", real(2, 2, 3, 2), real(2), group=2, strides=[2, 2], auto_pad="SAME_LOWER")
    g("Conv", "line", real(3, 2, 2), dilations=[2], pads=[0, 3]), g("Conv", "volume", real(2, 2, 2, 2, 2), real(2))
    g("ConvTranspose", "grid", real(3, 1, 3, 3), real(1), strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 0])
    g("ConvTranspose", "line", real(2, 1, 3), real(1), strides=[2], auto_pad="SAME_UPPER")
    g("ConvTranspose", "volume", real(2, 1, 2, 1, 1), strides=[2, 1, 1], pads=[1, 0, 0, 0, 0, 0])
    g("MaxPool", "image", kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1)
    g("MaxPool", "volume", kernel_shape=[2, 2, 3], strides=[2, 1, 2], pads=[0, 1, 0, 1, 0, 0], outputs=2)
    g("AveragePool", "image", kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER")
    g("AveragePool", "line", kernel_shape=[3], strides=[3], pads=[1, 0], count_include_pad=1, ceil_mode=1)
    none = floats() if g.opset < 13 else ""
    as_pytorch = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for settings in ({}, as_pytorch):
        (
            g("Resize", "grid", none, floats(1, 1, 2, 2), **settings),
            g("Resize", "line", none, floats(1, 1, 1.5), **settings),
        )
    g("Resize", "image", none, none, ints(2, 4, 3, 4), mode="linear", coordinate_transformation_mode="align_corners")
    g("Resize", "grid", none, floats(1, 1, 1.5, 2.5), mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)


def add_later_operators(g):
    g("Gelu", "a"), g("Gelu", "a", approximate="tanh"), g("HardSwish", "a"), g("Mish", "a"), g("Celu", "a", alpha=2.0)
    g("LessOrEqual", "n", 4), g("GreaterOrEqual", "n", 4), g("Trilu", "a", -1), g("CastLike", "n", "a")
    g("BitwiseNot", g("BitwiseXor", g("BitwiseAnd", "n", 6), g("BitwiseOr", "n", 1))), g("Swish", "a", alpha=2.0)
    g("ArgMax", "n", axis=1, select_last_index=1), g("Einsum", "a", "b", equation="ij,kj->ki")
    g("GatherND", "line", ints([1], [0]), batch_dims=1), g("Split", "line", axis=2, num_outputs=3, outputs=3)
    for reduction in ("add", "mul", "max", "min"):
        g("ScatterND", "a", ints([2], [0], [2], [2]), real(4, 4), reduction=reduction)
    g("LayerNormalization", "line", real(2, 7), real(7), axis=1, outputs=3), g("RMSNormalization", "line", real(7))
    g("GroupNormalization", "image", real(4), real(4), num_groups=2)
    g("Attention", "image", real(2, 2, 5, 6), real(2, 2, 5, 2), is_causal=1)
    g("Resize", "line", "", "", ints(3), axes=[2], mode="linear", antialias=1)
    for mode, padding in [(m, p) for m in ("linear", "nearest", "cubic") for p in ("zeros", "border", "reflection")]:
        g("GridSample", "image", "grid", mode=mode, padding_mode=padding, align_corners=int(padding == "border"))


class Mixed(nn.Module):
    """Has all that exporters take apart."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.SiLU())
        self.norm, self.qkv, self.out = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 8)
        self.gain = nn.Parameter(torch.randn(8))
        for parameter in self.norm.parameters():
            nn.init.normal_(parameter)

    def forward(self, images, shift):
        maps = self.stem(images)
        tokens = maps.flatten(2).transpose(1, 2) + shift[:, None]
        heads = self.qkv(self.norm(tokens)).reshape(images.shape[0], -1, 3, 2, 4).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*heads.unbind(0)).transpose(1, 2).flatten(2)
        tokens = functional.gelu(self.out(mixed)) * self.gain + functional.gelu(tokens, approximate="tanh")
        maps = tokens.transpose(1, 2).reshape(maps.shape)
        larger = functional.interpolate(maps, scale_factor=1.3, mode="bilinear", align_corners=True)
        return functional.interpolate(larger, scale_factor=1.5), tokens.mean(1)


def write_networks():
    torch.manual_seed(0)
    model = Mixed().eval()
    examples = [(torch.randn(2, 3, 8, 12), torch.randn(2, 8)), (torch.randn(1, 3, 14, 6), torch.randn(1, 8))]
    names = {"input_names": ["images", "shift"], "output_names": ["maps", "mean"]}
    axes = {"images": {0: "n", 2: "h", 3: "w"}, "shift": {0: "n"}}
    torch.onnx.export(
        model, examples[0], FOLDER / "older.onnx", dynamo=False, opset_version=14, dynamic_axes=axes, **names
    )
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(model, examples[0], Path(folder) / "newer.onnx", dynamic_axes=axes, **names)
        newer = without_notes(onnx.load(Path(folder) / "newer.onnx"))
    (FOLDER / "newer.onnx.data").unlink(missing_ok=True)
    onnx.save(newer, FOLDER / "newer.onnx", save_as_external_data=True, location="newer.onnx.data", size_threshold=128)
    for index, (images, shift) in enumerate(examples):
        maps, mean = model(images, shift)
        tensors = {"images": images, "shift": shift, "maps": maps, "mean": mean}
        tensors["gain"], tensors["qkv.bias"] = torch.autograd.grad(maps.square().sum(), [model.gain, model.qkv.bias])
        expected.update(
            {f"network{index}/{key}": value.detach().contiguous().numpy() for key, value in tensors.items()}
        )


def without_notes(model):
    """Those hold the paths of the machine that exported it."""
    del model.graph.value_info[:]
    for part in [model.graph, *model.graph.node, *model.graph.initializer, *model.graph.input, *model.graph.output]:
        del part.metadata_props[:]
    return model


def write_detectors():
    for name, options in {"segment": {"dynamic": True}, "obb26": {"nms": False}, "classify": {}}.items():
        with tempfile.TemporaryDirectory() as folder:
            source = shutil.copy(HERE / "yolo" / f"{name}.pt", folder)
            with contextlib.suppress(AssertionError):  # it writes the file, and then finds it suspiciously small
                ultralytics().YOLO(source).export(format="onnx", imgsz=64, **options)
            onnx.save(without_notes(onnx.load(Path(folder) / f"{name}.onnx")), FOLDER / f"{name}.onnx")


FOLDER.mkdir(exist_ok=True)
for opset in (11, 24):
    cases = Graph(opset)
    for add in [add_elementwise, add_shapes, add_reductions, add_layers] + [add_later_operators] * (opset > 11):
        add(cases)
    cases.save()
write_networks()
write_detectors()
save_file(expected | {f"inputs/{key}": value for key, value in INPUTS.items()}, FOLDER / "expected.safetensors")
