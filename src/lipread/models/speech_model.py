"""The one network class. Every system is an `Architecture` built into it."""

import torch
from torch import Tensor, nn

from lipread.arrays import SAMPLE_RATE
from lipread.errors import ModelError
from lipread.models.architecture import Architecture
from lipread.models.fusion import Sum
from lipread.models.layers.padding import at_least
from lipread.models.video.trunk import VideoFrontEnd


class SpeechModel(nn.Module):
    """Turns mouth crops, sound or both into logits.

    Lengths are counted in video frames, for sound too. Without them, no clip is padded.
    """

    def __init__(self, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.samples_per_frame = SAMPLE_RATE // architecture.frame_rate
        self.video = architecture.video.build() if architecture.video else None
        self.audio = architecture.audio.build(self.samples_per_frame) if architecture.audio else None
        widths = [front.width for front in (self.video, self.audio) if front is not None]
        self.fusion = architecture.fusion.build(*widths) if len(widths) == 2 else Sum(*widths)
        self.backend = architecture.backend.build(self.fusion.width + architecture.word_boundaries)
        self.head = architecture.head.build(self.backend.width, outputs)
        bands = architecture.predicted_bands
        self.sound_predictor = nn.Linear(self.video.width, bands) if self.video and bands else None
        if isinstance(self.video, VideoFrontEnd):
            # A pretrained trunk rewrites its settings, so that they name nothing outside the model.
            self.architecture = architecture.model_copy(update={"video": self.video.trunk.settings})

    def output_lengths(self, lengths: Tensor) -> Tensor:
        """The lengths of the features and logits. They differ from the clips' only under `min_frames`."""
        return lengths.clamp(min=self.architecture.min_frames)

    def cut(self, crops: Tensor) -> Tensor:
        """Whole mouth crops give the view that `embed_video` and `forward` take."""
        if self.architecture.video is None:
            raise ModelError("this model does not read video")
        return self.architecture.video.view.cut(crops)

    def embed_video(self, view: Tensor, lengths: Tensor | None = None) -> Tensor:
        """[B, T, h, w] or [B, T, h, w, 3] of 0 to 255, at the size of the view, gives [B, T, width]."""
        if self.video is None:
            raise ModelError("this model does not read video")
        features: Tensor = self.video(view, lengths)
        return features

    def embed_audio(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        """[B, T * samples_per_frame] gives [B, T, width]."""
        if self.audio is None:
            raise ModelError("this model does not read sound")
        features: Tensor = self.audio(samples, lengths)
        return features

    def combine(
        self,
        video: Tensor | None,
        audio: Tensor | None,
        lengths: Tensor | None = None,
        boundaries: Tensor | None = None,
    ) -> Tensor:
        """The embedded streams give what the head reads, [B, T, D]."""
        lengths = at_least(lengths, self.architecture.min_frames)
        return self.run_backend(self.fuse(video, audio, lengths), lengths, boundaries)

    def fuse(self, video: Tensor | None, audio: Tensor | None, lengths: Tensor | None = None) -> Tensor:
        """The embedded streams, of which one may be absent, give what the back end reads."""
        if video is not None and audio is not None:
            return self.fusion.join(video, audio, lengths, self.head)
        if self.architecture.needs_both:
            raise ModelError("this model needs both the picture and the sound")
        return next(stream for stream in (video, audio) if stream is not None)

    def run_backend(self, fused: Tensor, lengths: Tensor | None, boundaries: Tensor | None) -> Tensor:
        """`boundaries` is [B, T]. Without it, the word fills the clip."""
        if self.architecture.word_boundaries:
            marks = torch.ones_like(fused[..., 0]) if boundaries is None else boundaries.to(fused.dtype)
            fused = torch.cat((fused, marks[..., None]), -1)
        features: Tensor = self.backend(fused, lengths)
        return features

    def forward(
        self,
        video: Tensor | None,
        audio: Tensor | None = None,
        lengths: Tensor | None = None,
        boundaries: Tensor | None = None,
    ) -> Tensor:
        seen = None if video is None else self.embed_video(video, lengths)
        heard = None if audio is None else self.embed_audio(audio, lengths)
        features = self.combine(seen, heard, lengths, boundaries)
        logits: Tensor = self.head(features, at_least(lengths, self.architecture.min_frames))
        return logits
