"""Users' own modules as parts of a model: the contract, and finding the class that a `kind` names."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, Protocol, get_args

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import core_schema
from torch import Tensor, nn

from lipread.errors import ModelError
from lipread.settings import Settings


class Part(Protocol):
    """An `nn.Module` that is a front end, an encoder or a back end.

    It is built from the other keys of its table in the recipe, after these positional arguments:

    - video front end: none. It reads normalised frames, [B, T, h, w] or [B, T, h, w, 3].
    - audio front end: the samples in one frame. It reads 16 kHz sound, [B, T * samples].
    - encoder or back end: its input's width. It reads [B, T, input width].
    """

    width: int

    def forward(self, x: Tensor, lengths: Tensor | None, /) -> Tensor:
        """[B, T, width]. `lengths` counts each clip's real frames, and is None when none is padded."""
        ...


class FusionPart(Protocol):
    """An `nn.Module` that is built from the video's width, the audio's width and its table's keys."""

    width: int

    def forward(self, video: Tensor, audio: Tensor, lengths: Tensor | None, /) -> Tensor:
        """[B, T, width], from the two front ends' features."""
        ...


# The classes that this process has been given, by a recipe or by `register`.
_CLASSES: dict[str, type[nn.Module]] = {}


def register(kind: str, part: type[nn.Module]) -> None:
    """Let recipes and stored models name the class `part` as `kind`."""
    if not (isinstance(part, type) and issubclass(part, nn.Module)):
        raise ModelError(f"{kind}: not a subclass of torch.nn.Module")
    _CLASSES[kind] = part


class CustomSettings(Settings):
    """A part that is a user's own class. Keys that are not fields are the class's keyword arguments."""

    model_config = ConfigDict(extra="allow")

    kind: str

    def __getattr__(self, name: str) -> NoReturn:
        # The class's own `causal` or `weights` must not pass for the built-in settings of those names.
        raise AttributeError(name)

    @property
    def known(self) -> bool:
        return self.kind in _CLASSES

    def import_class(self) -> type[nn.Module]:
        """`package.module:Class` is looked for on Python's path, and then in the current folder."""
        if not self.known:
            if (folder := str(Path.cwd())) not in sys.path:
                sys.path.append(folder)
            try:
                register(self.kind, pkgutil.resolve_name(self.kind))
            except (ImportError, AttributeError, ValueError) as error:
                raise ModelError(
                    f"{self.kind}: cannot be imported from Python's path or the current folder: {error}"
                ) from error
        return _CLASSES[self.kind]

    def instantiate(self, *sizes: int) -> nn.Module:
        part, options = self.import_class(), self.model_extra or {}
        try:
            inspect.signature(part).bind(*sizes, **options)
        except TypeError as error:
            raise ModelError(f"{self.kind}{inspect.signature(part)}: {error}") from error
        module = part(*sizes, **options)
        if not isinstance(getattr(module, "width", None), int):
            raise ModelError(f"{self.kind}: needs an integer attribute `width`, the size of its output")
        return module


class CustomBackendSettings(CustomSettings):
    """A user's own temporal stack."""

    def build(self, input_width: int) -> "CustomPart":
        return CustomPart(self.kind, self.instantiate(input_width))


class CustomFusionSettings(CustomSettings):
    """A user's own way of joining the two streams."""

    # Otherwise a stream alone goes straight to the back end.
    needs_both: bool = False

    def build(self, video_width: int, audio_width: int) -> "CustomFusion":
        fusion = CustomFusion(self.kind, self.instantiate(video_width, audio_width))
        if not self.needs_both and not video_width == audio_width == fusion.width:
            raise ModelError(
                f"{self.kind}: to read one stream alone, its width and the front ends' must be equal, not "
                f"{fusion.width}, {video_width} and {audio_width}; or set model.fusion.needs_both=true"
            )
        return fusion


class _Checked(nn.Module):
    def __init__(self, kind: str, module: Any) -> None:
        super().__init__()
        self.kind, self.module = kind, module
        self.width: int = module.width

    def run(self, clips: int, frames: int, *inputs: Tensor | None) -> Tensor:
        output, wanted = self.module(*inputs), [clips, frames, self.width]
        if not isinstance(output, Tensor) or list(output.shape) != wanted:
            got = list(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise ModelError(f"{self.kind}: must return [clips, frames, width], here {wanted}, not {got}")
        return output


class CustomPart(_Checked):
    """Runs a user's own module, and holds it to the contract of `Part`."""

    def __init__(self, kind: str, module: nn.Module, rows_per_frame: int = 1) -> None:
        super().__init__(kind, module)
        self.rows_per_frame = rows_per_frame

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.run(x.shape[0], x.shape[1] // self.rows_per_frame, x, lengths)


class CustomFusion(_Checked):
    """Runs a user's own module as a model's fusion."""

    def join(self, video: Tensor, audio: Tensor, lengths: Tensor | None, head: nn.Module) -> Tensor:
        return self.run(video.shape[0], video.shape[1], video, audio, lengths)


def custom_parts(settings: BaseModel | None) -> Iterator[CustomSettings]:
    """Every part of an architecture that is a user's own."""
    if isinstance(settings, CustomSettings):
        yield settings
    for _, value in settings or ():
        if isinstance(value, BaseModel):
            yield from custom_parts(value)


class ByKind:
    """Annotates a union of settings, of which the last takes the kinds that are users' own."""

    def __get_pydantic_core_schema__(self, union: Any, handler: GetCoreSchemaHandler) -> Any:
        *built_in, custom = get_args(union)
        choices = {each.model_fields["kind"].default: handler.generate_schema(each) for each in built_in}

        def kind(value: Any) -> Any:
            name = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
            is_custom = isinstance(name, str) and name not in choices and (":" in name or name in _CLASSES)
            return "module:Class" if is_custom or isinstance(value, CustomSettings) else name

        return core_schema.tagged_union_schema(
            choices | {"module:Class": handler.generate_schema(custom)}, kind
        )
