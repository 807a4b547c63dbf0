"""Each paper-size system in plain eager PyTorch, from whole crops or sound to logits.

A system is a list of steps, with its weights in the order of the product's, so that `copy_weights` can make
the two equal. DC-TCN and the causal Conformers are lipread's modules, which are their papers' layers with
nothing rearranged.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.plain_networks import ConformerBlock, PlainResNet, PlainSwinLip
from lipread.models.backends.conformer import ConformerSettings
from lipread.models.backends.dense_tcn import DenseTcnSettings
from lipread.models.layers.basic import sinusoids
from lipread.models.video.image import VggSettings
from lipread.models.video.swinlip import SwinLipSettings

# Crops are [1, T, ...] of uint8, and sound is [1, samples].
Clip = tuple[Tensor | None, Tensor | None]
Steps = list[nn.Module]


class Apply(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.forward = function


def grey_view(clip: Clip) -> Tensor:
    return (clip[0][:, :, 4:92, 4:92] / 255 - 0.421) / 0.165


def recurrent(cell: nn.Module) -> Steps:
    return [cell, Apply(lambda outputs: outputs[0])]


def lipnet(outputs: int) -> Steps:
    steps: Steps = [Apply(lambda clip: clip[0].permute(0, 4, 1, 2, 3).contiguous() / 255)]
    for inputs, width, kernel, stride in ((3, 32, 5, 2), (32, 64, 5, 1), (64, 96, 3, 1)):
        conv = nn.Conv3d(inputs, width, (3, kernel, kernel), (1, stride, stride), (1, *[kernel // 2] * 2))
        steps += [conv, nn.ReLU(inplace=True), nn.MaxPool3d((1, 2, 2))]
    steps += [Apply(lambda maps: maps.transpose(1, 2).flatten(2))]
    gru = nn.GRU(96 * 4 * 8, 256, 2, batch_first=True, bidirectional=True)
    return [*steps, *recurrent(gru), nn.Linear(512, outputs)]


def vggface_lstm(outputs: int) -> Steps:
    mean = 255 * torch.tensor(VggSettings().pixel_mean)[:, None, None]

    def images(clip: Clip) -> Tensor:
        return functional.interpolate(clip[0][0, :, None, 4:92, 4:92].float(), 128, mode="bilinear") - mean

    steps, inputs = [Apply(images)], 3
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            steps += [nn.Conv2d(inputs, inputs := width, 3, padding=1), nn.ReLU(inplace=True)]
        steps.append(nn.MaxPool2d(2))
    steps += [nn.Flatten(), nn.Linear(8192, 1024), nn.ReLU(), nn.Linear(1024, 128), nn.ReLU()]
    steps += [*recurrent(nn.LSTM(128, 256)), Apply(lambda states: states[-1:])]
    return [*steps, nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, outputs)]


def swinlip() -> Steps:
    return [Apply(grey_view), PlainSwinLip()]


def streaming_swinlip(outputs: int) -> Steps:
    encoder = PlainSwinLip()
    encoder.stem[0].padding = (0, 2, 2)
    encoder.stem[0].register_forward_pre_hook(lambda _, inputs: functional.pad(inputs[0], (0, 0, 0, 0, 2, 0)))
    encoder.temporal = SwinLipSettings(streaming=True).temporal.build(512)
    backend = ConformerSettings(causal=True, batch_norm=False).build(512)
    return [Apply(grey_view), encoder, backend, nn.Linear(512, outputs)]


def resnet() -> Steps:
    return [Apply(grey_view), PlainResNet(nn.SiLU)]


def classes(width: int, outputs: int) -> Steps:
    return [Apply(lambda features: features.mean(1)), nn.Linear(width, outputs)]


def dense_tcn(activation: str, outputs: int) -> Steps:
    return [DenseTcnSettings(activation=activation).build(512), *classes(1664, outputs)]


def bigru(outputs: int) -> Steps:
    return [*recurrent(nn.GRU(512, 512, 2, batch_first=True, bidirectional=True)), *classes(1024, outputs)]


def conformer(outputs: int) -> Steps:
    return [*(ConformerBlock(512, 8, expansion=4) for _ in range(4)), nn.Linear(512, outputs)]


def auto_avsr(outputs: int) -> Steps:
    """Its front end, its encoder and its CTC head."""
    steps = [*resnet(), nn.Linear(512, 768), Apply(lambda x: x * 768**0.5)]
    steps += [ConformerBlock(768, 12, 0.1, 4, nn.ReLU, depthwise_bias=True) for _ in range(12)]
    return [*steps, nn.LayerNorm(768), nn.Linear(768, outputs)]


def transformer(*, positions: bool) -> Steps:
    """PyTorch's own layers, on their fused path."""
    layers = [nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True) for _ in range(6)]
    for layer in layers:
        for name in ("norm1", "linear1", "linear2", "norm2"):  # the product's order
            layer.add_module(name, layer._modules.pop(name))
    return [Apply(lambda x: x + sinusoids(torch.arange(x.shape[1]), 512)), *layers] if positions else layers


def spectrogram(clip: Clip) -> Tensor:
    samples, window = clip[1], torch.hamming_window(640)
    scaled = samples / samples.square().mean().sqrt()
    rows = torch.stft(scaled, 640, 160, window=window / window.sum(), center=False, return_complex=True)
    return functional.pad(rows.abs(), (1, 2))


def tm_ctc_sound() -> Steps:
    return [
        Apply(spectrogram),
        nn.Conv1d(321, 512, 4, 4),
        Apply(lambda x: x.mT),
        *transformer(positions=True),
    ]


class SumStage(nn.Module):
    """Two of deep_avsr's residual blocks, whose last BatchNorm follows the sum."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()

        def branch(inputs: int, stride: int) -> nn.Module:
            first = nn.Conv2d(inputs, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width, 1e-3)
            return nn.Sequential(*first, nn.ReLU(inplace=True), nn.Conv2d(width, width, 3, 1, 1, bias=False))

        self.first, self.first_norm = branch(inputs, width // inputs), nn.BatchNorm2d(width, 1e-3)
        self.shortcut = nn.Conv2d(inputs, width, 1, 2, bias=False) if width > inputs else nn.Identity()
        self.second, self.second_norm = branch(width, 1), nn.BatchNorm2d(width, 1e-3)

    def forward(self, x: Tensor) -> Tensor:
        total = self.first(x) + self.shortcut(x)
        return self.second_norm(self.second(self.first_norm(total).relu_()) + total).relu_()


def tm_ctc_lips() -> Steps:
    trunk = PlainResNet()
    trunk.stem[1].eps = 1e-3
    trunk.blocks = nn.Sequential(*map(SumStage, (64, 64, 128, 256), (64, 128, 256, 512)))
    return [Apply(grey_view), trunk, *transformer(positions=True)]


class TmCtcBoth(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lips, self.sound = nn.Sequential(*tm_ctc_lips()), nn.Sequential(*tm_ctc_sound())
        self.projection = nn.Linear(1024, 512)

    def forward(self, clip: Clip) -> Tensor:
        return self.projection(torch.cat((self.sound(clip), self.lips(clip)), -1))


def tm_ctc_decoder(outputs: int) -> Steps:
    return [*transformer(positions=False), nn.Linear(512, outputs)]


# By recipe. Each takes the number of outputs.
SYSTEMS: dict[str, Callable[[int], Steps]] = {
    "lipnet": lipnet,
    "vggface-lstm": vggface_lstm,
    "tm-ctc-audio": lambda outputs: tm_ctc_sound() + tm_ctc_decoder(outputs),
    "tm-ctc-video": lambda outputs: tm_ctc_lips() + tm_ctc_decoder(outputs),
    "tm-ctc-both": lambda outputs: [TmCtcBoth(), *tm_ctc_decoder(outputs)],
    "resnet-dctcn": lambda outputs: resnet() + dense_tcn("swish", outputs),
    "resnet-conformer": lambda outputs: resnet() + conformer(outputs),
    "swinlip-dctcn": lambda outputs: swinlip() + dense_tcn("prelu", outputs),
    "swinlip-bigru": lambda outputs: swinlip() + bigru(outputs),
    "swinlip-conformer": lambda outputs: swinlip() + conformer(outputs),
    "swinlip-streaming": streaming_swinlip,
}
