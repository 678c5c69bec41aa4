"""A block or two of each common architecture, as its authors write it in PyTorch."""

# mypy: disable-error-code="import-not-found"
from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

WIDTH, WORDS, TOKENS = 16, 50, 6


class Wired(nn.Module):
    """Layers, and a function that is given the input and then each of them."""

    def __init__(self, wiring: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.wiring, self.layers = wiring, nn.ModuleList(layers)

    def forward(self, x: Any) -> Any:
        return self.wiring(x, *self.layers)


def conv(into: int, out: int, size: int, act: Any = nn.ReLU, stride: int = 1, **more: int) -> Any:
    layer = nn.Conv2d(into, out, size, stride, size // 2, bias=False, **more)
    return nn.Sequential(layer, nn.BatchNorm2d(out), act())


def residual(*layers: Any) -> Any:
    return Wired(lambda x, body: x + body(x), nn.Sequential(*layers))


def head(width: int) -> Any:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))


def resnet() -> Any:
    block = residual(conv(16, 16, 3), conv(16, 16, 3, nn.Identity))
    return nn.Sequential(
        conv(3, 16, 7, stride=2), nn.MaxPool2d(3, 2, 1), block, nn.ReLU(), head(16)
    )


def mobilenet() -> Any:
    gate = [nn.Conv2d(16, 4, 1), nn.ReLU(), nn.Conv2d(4, 16, 1), nn.Hardsigmoid()]
    excite = Wired(lambda x, gate: x * gate(x), nn.Sequential(nn.AdaptiveAvgPool2d(1), *gate))
    expand = conv(8, 16, 1, nn.ReLU6), conv(16, 16, 3, nn.Hardswish, groups=16)
    block = residual(*expand, excite, conv(16, 8, 1, nn.Identity))
    return nn.Sequential(conv(3, 8, 3, nn.Hardswish, 2), block, head(8))


def convnext() -> Any:
    mlp = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 8))
    by_pixel = Wired(lambda x, mlp: mlp(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), mlp)
    block = residual(nn.Conv2d(8, 8, 7, padding="same", groups=8), by_pixel)
    return nn.Sequential(nn.Conv2d(3, 8, 4, 4), block, head(8))


def shufflenet() -> Any:
    def shuffle(x: Any, branch: Any) -> Any:
        kept, changed = x.chunk(2, 1)
        x = torch.cat([kept, branch(changed)], 1)
        n, c, h, w = x.shape
        return x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, c, h, w)

    stem = conv(3, 16, 3, stride=2), nn.MaxPool2d(3, 2, ceil_mode=True)
    block = Wired(shuffle, conv(8, 8, 3, groups=8))
    mean = Wired(lambda x: x.mean([2, 3]))
    return nn.Sequential(*stem, block, conv(16, 16, 1), mean, nn.Linear(16, 10))


def unet() -> Any:
    down = nn.Sequential(nn.MaxPool2d(2), conv(8, 16, 3), nn.ConvTranspose2d(16, 8, 2, 2))
    skip = Wired(lambda x, down: torch.cat([x, down(x)], 1), down)
    up = nn.Upsample(scale_factor=2, mode="bilinear")
    return nn.Sequential(conv(3, 8, 3, stride=2), skip, conv(16, 4, 1), up, nn.Sigmoid())


def generator() -> Any:
    stem = nn.ReflectionPad2d(1), nn.Conv2d(3, 8, 3, 2), nn.InstanceNorm2d(8, affine=True)
    block = residual(nn.GroupNorm(2, 8), nn.PReLU(8), nn.Conv2d(8, 8, 3, padding=2, dilation=2))
    return nn.Sequential(*stem, block, nn.Conv2d(8, 12, 1), nn.PixelShuffle(2), nn.Tanh())


def yolo() -> Any:
    def detect(x: Any, stem: Any, block: Any, down: Any, predict: Any) -> Any:
        halves = stem(x).chunk(2, 1)
        fine = torch.cat([*halves, block(halves[1])], 1)
        coarse = functional.max_pool2d(down(fine), 5, 1, 2)
        x = predict(torch.cat([fine, functional.interpolate(coarse, scale_factor=2)], 1))
        n, c, h, w = x.shape
        grid = torch.stack(torch.meshgrid(torch.arange(w), torch.arange(h), indexing="xy"))
        centre, size, scores = x.view(n, c, -1).sigmoid().split([2, 2, c - 4], 1)
        return torch.cat([(centre * 2 + grid.view(1, 2, -1)) * 4, (size * 2) ** 2, scores], 1)

    stages = conv(3, 8, 5, nn.SiLU, 4), conv(4, 4, 3, nn.SiLU), conv(12, 8, 3, nn.SiLU, 2)
    return Wired(detect, *stages, nn.Conv2d(20, 7, 1))


def ssd() -> Any:
    def detect(x: Any, stem: Any, locate: Any, classify: Any) -> Any:
        x = functional.normalize(stem(x))
        boxes = locate(x).permute(0, 2, 3, 1).flatten(1, 2)
        scores = classify(x).permute(0, 2, 3, 1).flatten(1, 2).softmax(-1)
        best, where = scores.max(-1).values.topk(5)
        return boxes.gather(1, where[..., None].expand(-1, -1, 4)).clamp(-4, 4).exp(), best

    return Wired(detect, conv(3, 8, 5, nn.LeakyReLU, 4), nn.Conv2d(8, 4, 3), nn.Conv2d(8, 3, 3))


def vit() -> Any:
    def classify(x: Any, patches: Any, learnt: Any, block: Any, out: Any) -> Any:
        x = patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([learnt.weight[:1].expand(x.shape[0], -1, -1), x], 1) + learnt.weight[1:]
        return out(block(x)[:, 0])

    block = nn.TransformerEncoderLayer(WIDTH, 2, 32, 0, "gelu", batch_first=True, norm_first=True)
    patches = nn.Conv2d(3, WIDTH, 8, 8)
    return Wired(classify, patches, nn.Embedding(18, WIDTH), block, nn.Linear(WIDTH, 10))


def bert() -> Any:
    def encode(ids: Any, words: Any, places: Any, norm: Any, block: Any, pool: Any) -> Any:
        x = norm(words(ids) + places(torch.arange(ids.shape[1])))
        return pool(block(x, src_key_padding_mask=ids == WORDS - 1)[:, 0]).tanh()

    tables = nn.Embedding(WORDS, WIDTH), nn.Embedding(TOKENS, WIDTH)
    block = nn.TransformerEncoderLayer(WIDTH, 2, 32, 0, "gelu", batch_first=True)
    return Wired(encode, *tables, nn.LayerNorm(WIDTH), block, nn.Linear(WIDTH, WIDTH))


def llama() -> Any:
    def norm(x: Any) -> Any:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)

    def rotate(x: Any) -> Any:
        angles = torch.outer(torch.arange(x.shape[2]).float(), 0.1 ** torch.arange(4.0))
        angles = torch.cat([angles, angles], -1)
        return x * angles.cos() + torch.cat([-x[..., 4:], x[..., :4]], -1) * angles.sin()

    def attend(x: Any, qkv: Any, out: Any) -> Any:
        q, k, v = qkv(norm(x)).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4).unbind()
        mixed = functional.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
        return out(mixed.transpose(1, 2).flatten(2))

    def feed(x: Any, gate: Any, up: Any, down: Any) -> Any:
        x = norm(x)
        return down(functional.silu(gate(x)) * up(x))

    qkv, *square = (nn.Linear(WIDTH, n * WIDTH, bias=False) for n in (3, 1, 1, 1, 1))
    blocks = residual(Wired(attend, qkv, square[0])), residual(Wired(feed, *square[1:]))
    return nn.Sequential(nn.Embedding(WORDS, WIDTH), *blocks, nn.Linear(WIDTH, WORDS))


def lstm() -> Any:
    both_ways = nn.LSTM(WIDTH, 8, batch_first=True, bidirectional=True)
    last = Wired(lambda x, rnn: rnn(x)[0][:, -1], both_ways)
    return nn.Sequential(nn.Embedding(WORDS, WIDTH), last, nn.Linear(16, 4))


def gru() -> Any:
    stem = nn.Conv1d(4, 8, 3, 2), nn.BatchNorm1d(8), nn.Hardtanh(0, 20)
    steps = Wired(lambda x, rnn: rnn(x.permute(2, 0, 1))[0], nn.GRU(8, 8))
    return nn.Sequential(*stem, steps, nn.Linear(8, 5), nn.LogSoftmax(-1))


IMAGE, TEXT, SOUND = torch.ones(1, 3, 32, 32), torch.arange(TOKENS)[None], torch.ones(1, 4, 9)
NETWORKS = {
    **dict.fromkeys((resnet, mobilenet, convnext, shufflenet, unet, generator, yolo, ssd), IMAGE),
    **{vit: IMAGE, bert: TEXT, llama: TEXT, lstm: TEXT, gru: SOUND},
}
"""Each network's maker, and an example of its input."""
