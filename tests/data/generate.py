"""Writes this folder's files with the real writers. Run it in the environment that `./run parity` makes."""

import gzip
import struct
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from safetensors.torch import save_file
from torchvision.transforms import functional

HERE = Path(__file__).parent


def write_dtypes():
    names = ["bool", "u8", "i8", "i32", "i64", "f16", "bf16", "f32", "f64"]
    dtypes = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    tensors = {name: torch.arange(4).view(2, 2).to(getattr(torch, d)) for name, d in zip(names, dtypes, strict=True)}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}
    save_file(tensors, HERE / "dtypes.safetensors", {"note": 'café "quoted"'})


def write_images():
    folder = HERE / "images"
    folder.mkdir(exist_ok=True)
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)).resize((18, 13))
    for mode in ("RGB", "RGBA", "L", "LA", "P", "1"):
        photo.convert(mode).save(folder / f"{mode.lower()}.png")
    photo.save(folder / "rgb.JPG", "JPEG")
    photo.save(folder / "progressive.jpg", progressive=True)
    photo.convert("L").save(folder / "grey.jpg")
    photo.convert("CMYK").save(folder / "cmyk.jpg")
    photo.save(folder / "png named.jpg", "PNG")
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        photo.resize((5, 3)).save(folder / f"turned{orientation}.{'jpg' if orientation == 6 else 'png'}", exif=exif)
    expected = {file.name: ImageOps.exif_transpose(Image.open(file)).convert("RGB") for file in folder.iterdir()}

    # Pillow's own conversion clips 16-bit grey to white.
    Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257).save(folder / "sixteen.png")
    expected["sixteen.png"] = expected["l.png"]

    for name, size, crop in (("bilinear", 8, 7), ("bicubic", 20, 17)):
        resized = functional.resize(photo, size, functional.InterpolationMode(name))
        expected[f"{name} {size} {crop}"] = functional.center_crop(resized, crop)
    expected["squash 5"] = photo.resize((5, 5), Image.Resampling.BICUBIC)
    save_file({k: torch.from_numpy(np.array(v)) for k, v in expected.items()}, HERE / "images_expected.safetensors")
    return photo


def write_model(photo):
    torch.manual_seed(0)
    labels = dict(enumerate(["cat", 'dog, "hound"', "café"]))
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 24], depths=[2, 1], id2label=labels)
    model = transformers.ResNetForImageClassification(config).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for values in (module.weight, module.running_var):
                torch.nn.init.uniform_(values, 0.5, 1.5)
            for values in (module.bias, module.running_mean):
                torch.nn.init.normal_(values, 0, 0.2)
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 24}, resample=3)
    model.save_pretrained(HERE / "resnet")
    processor.save_pretrained(HERE / "resnet")

    images = torch.randn(2, 3, 19, 22)
    with torch.no_grad():
        scores = model(**processor(photo, return_tensors="pt")).logits[0].softmax(0)
        logits = model.double()(images.double()).logits
    save_file({"input": images, "logits": logits, "scores": scores}, HERE / "resnet_expected.safetensors")


(HERE / "shorts.idx.gz").write_bytes(
    gzip.compress(struct.pack(">4B2I6h", 0, 0, 11, 2, 2, 3, 1, -2, 300, 4, 5, 6), mtime=0)
)
write_dtypes()
write_model(write_images())
