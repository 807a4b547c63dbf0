"""SwinLip in one call, with the arguments of its paper's tables."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor, nn

from lipread.models.backends.conformer import ConformerSettings
from lipread.models.backends.dense_tcn import DenseTcnSettings
from lipread.models.backends.kinds import Backend
from lipread.models.backends.recurrent import RecurrentSettings
from lipread.models.heads import ClassesSettings, CtcSettings
from lipread.models.video.swinlip import SwinFrontEnd, SwinLipSettings
from lipread.models.view import View


class SwinLip(SwinFrontEnd):
    """The SwinLip encoder.

    Normalised grey frames, [B, T, img_size, img_size], give [B, T, temporal_dim].

    Further keywords are fields of `SwinLipSettings`. A `view` replaces `img_size`, and sets `preprocess`.
    """

    def __init__(
        self,
        img_size: int = 88,
        patch_size: int = 11,
        base_dim: int = 64,
        depths: Sequence[int] = (2, 2, 6),
        window_sizes: Sequence[int] = (4, 4, 2),
        heads: Sequence[int] = (2, 4, 8),
        temporal_dim: int = 512,
        temporal_depth: int = 2,
        temporal_heads: int = 16,
        streaming: bool = False,
        **settings: Any,
    ) -> None:
        view = View.model_validate(settings.pop("view", {"height": img_size, "width": img_size}))
        complete = SwinLipSettings(
            # This view leaves pixels as they come.
            view=view.model_copy(update={"mean": 0, "std": 1 / 255}),
            patch_size=patch_size,
            base_dim=base_dim,
            depths=tuple(depths),
            window_sizes=tuple(window_sizes),
            heads=tuple(heads),
            temporal_dim=temporal_dim,
            temporal_depth=temporal_depth,
            temporal_heads=temporal_heads,
            streaming=streaming,
            **settings,
        )
        super().__init__(complete)
        self.view = view

    def preprocess(self, crops: Tensor) -> Tensor:
        """Mouth crops of 0 to 255, [B, T, H, W], give the frames that `forward` takes."""
        return self.view.normalise(self.view.cut(crops))


class Decoder(nn.Module):
    """A back end and a head: features of [B, T, in_dim] give logits."""

    def __init__(
        self, backend: Backend, head: ClassesSettings | CtcSettings, in_dim: int, outputs: int
    ) -> None:
        super().__init__()
        self.backend = backend.build(in_dim)
        self.head = head.build(self.backend.width, outputs)

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        logits: Tensor = self.head(self.backend(features, lengths), lengths)
        return logits


class DCTCNDecoder(Decoder):
    """SwinLip's DC-TCN classifier.

    Gives [B, num_classes]. Further keywords are fields of `DenseTcnSettings`.
    """

    def __init__(self, in_dim: int = 512, num_classes: int = 500, **settings: Any) -> None:
        super().__init__(DenseTcnSettings(**settings), ClassesSettings(), in_dim, num_classes)


class BiGRUDecoder(Decoder):
    """SwinLip's Bi-GRU classifier.

    Gives [B, num_classes]. Further keywords are fields of `RecurrentSettings`.
    """

    def __init__(
        self,
        in_dim: int = 512,
        num_classes: int = 500,
        hidden_size: int = 512,
        num_layers: int = 2,
        **settings: Any,
    ) -> None:
        backend = RecurrentSettings(width=hidden_size, layers=num_layers, **settings)
        super().__init__(backend, ClassesSettings(), in_dim, num_classes)


class ConformerCTCDecoder(Decoder):
    """SwinLip's Conformer for sentences.

    Gives [B, T, vocab_size]. Further keywords are fields of `ConformerSettings`.
    """

    def __init__(
        self, in_dim: int = 512, vocab_size: int = 40, num_layers: int = 4, heads: int = 8, **settings: Any
    ) -> None:
        backend = ConformerSettings(layers=num_layers, heads=heads, **{"width": in_dim, **settings})
        super().__init__(backend, CtcSettings(), in_dim, vocab_size)


DCTCN = DCTCNDecoder
ConformerCTC = ConformerCTCDecoder

_DECODERS = {"dctcn": DCTCNDecoder, "bigru": BiGRUDecoder, "conformer": ConformerCTCDecoder}


class SwinLipDecoder(nn.Module):
    """An encoder with one of the three decoders, which takes the further keywords."""

    def __init__(
        self,
        encoder: nn.Module,
        decoder_type: Literal["dctcn", "bigru", "conformer"],
        in_dim: int = 512,
        **settings: Any,
    ) -> None:
        super().__init__()
        if decoder_type not in _DECODERS:
            raise ValueError(f"decoder_type must be one of {', '.join(_DECODERS)}, not {decoder_type!r}")
        self.encoder = encoder
        self.decoder = _DECODERS[decoder_type](in_dim, **settings)

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> Tensor:
        logits: Tensor = self.decoder(self.encoder(frames, lengths), lengths)
        return logits
