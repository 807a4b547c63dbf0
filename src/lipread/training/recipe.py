"""A recipe: everything that decides what a training run does."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lipread.face.settings import CropSettings
from lipread.models.architecture import Architecture
from lipread.models.custom import custom_parts
from lipread.models.language import LanguageSettings
from lipread.models.synchrony import SynchronySettings
from lipread.search.settings import SearchSettings
from lipread.settings import Settings
from lipread.training.augment.settings import AugmentSettings
from lipread.training.loggers import LoggerList
from lipread.training.objective import ObjectiveSettings
from lipread.training.optimiser import OptimiserSettings
from lipread.training.schedule import Schedule

Shares = Annotated[dict[str, PositiveFloat], Field(min_length=1)]


class TokenSettings(Settings):
    """What a model spells with.

    Tokens are found in the training text. A classifier's are the data's classes.
    """

    # By default, those of the model that training starts from, or else characters.
    kind: Literal["characters", "words", "pieces"] | None = None
    size: PositiveInt | None = None


class DataSettings(Settings):
    """The `[data]` table of a recipe."""

    train: str = "train"
    # The first of these chooses the best checkpoint and drives a `plateau` schedule.
    validation: tuple[str, ...] = Field(default=("val",), min_length=1)
    # Frames in one step of one process, padding included.
    batch_frames: PositiveInt = 1600
    # Clips drawn for an epoch. By default, as many as there are.
    epoch_clips: PositiveInt | None = None
    # By default, though, no fewer than this, so that a few clips are enough steps to learn in.
    min_epoch_clips: NonNegativeInt = 0
    # Cuts every epoch short, for a quick trial.
    epoch_steps: PositiveInt | None = None
    validation_clips: PositiveInt | None = None
    # Run the frozen video trunk this many times on each clip before training, and never again.
    cached_copies: NonNegativeInt = 0
    # Each corpus's share of the draws, by name. The first is validated on, and one that is not named is left
    # out. A list gives the shares of those after the first. By default, all clips are pooled.
    shares: Shares | tuple[PositiveFloat, ...] = ()


class Curriculum(Settings):
    """Stages on excerpts of so many words, before the main one."""

    words: tuple[PositiveInt, ...] = ()
    # By default, the main stage's split and schedule.
    split: str | None = None
    schedule: Schedule | None = None
    # Parts that are fixed until the main stage.
    frozen: tuple[str, ...] = ()


class StageSettings(Settings):
    """A stage before the main one. Each key that it gives takes the place of the recipe's, tables whole."""

    # The one stream that is read and validated, if not all.
    reads: Literal["video", "audio"] | None = None
    # The model or run that each of these parts is loaded from. The others go on from the stage before.
    init: dict[str, str] = {}
    frozen: tuple[str, ...] | None = None
    shares: Shares | None = None
    batch_frames: PositiveInt | None = None
    epoch_clips: PositiveInt | None = None
    augment: AugmentSettings | None = None
    objective: ObjectiveSettings | None = None
    optimiser: OptimiserSettings | None = None
    schedule: Schedule | None = None


class Machine(Settings):
    """How the work is done. These may change when a run is resumed."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    # By default, every GPU, or one CPU process.
    devices: PositiveInt | None = None
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    # Loader processes for each device. By default, none on a CPU and up to eight beside a GPU.
    workers: NonNegativeInt | None = None
    threads: PositiveInt | None = None
    # Run each part of the model through `torch.compile`. The first steps then take minutes.
    compile: bool = False
    checkpoint_seconds: float = Field(default=300, ge=0)


class Stage(NamedTuple):
    """All that one stage does, with the recipe's values where it has none of its own."""

    name: str
    data: DataSettings
    frozen: tuple[str, ...]
    augment: AugmentSettings
    objective: ObjectiveSettings
    optimiser: OptimiserSettings
    schedule: Schedule
    init: dict[str, str]
    reads: str | None = None
    # The length of a curriculum's excerpts.
    words: int | None = None


class Recipe(Settings):
    """The whole of a model's making: its design, its data and its stages."""

    name: str = "model"
    description: str = ""
    # These two go into the model folder.
    domain: str = ""
    licence: str = ""
    seed: NonNegativeInt = 0
    # The crop that the data must have. By default, any that holds the model's view.
    crop: CropSettings | None = None
    # Without one, the model is that given to `--init`.
    model: Architecture | None = None
    # In place of a model: learn the text alone.
    language_model: LanguageSettings | None = None
    # In place of a model: learn which sound goes with which lips.
    synchrony: SynchronySettings | None = None
    # How the model is searched. By default, as the model that it starts from, or else plainly.
    search: SearchSettings | None = None
    tokens: TokenSettings = TokenSettings()
    # The model or run that each of these parts is loaded from, once the named stages are over.
    init: dict[str, str] = {}
    # Parts that the main stage does not train, by name: "video", "video.trunk", "backend".
    frozen: tuple[str, ...] = ()
    data: DataSettings = DataSettings()
    augment: AugmentSettings = AugmentSettings()
    objective: ObjectiveSettings = ObjectiveSettings()
    optimiser: OptimiserSettings = OptimiserSettings()
    schedule: Schedule = Schedule()
    curriculum: Curriculum = Curriculum()
    # These come first, in their order. The rest of the recipe describes the main stage, which is last.
    stages: dict[str, StageSettings] = {}
    machine: Machine = Machine()
    logger: LoggerList = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.language_model and (self.model or self.frozen or self.curriculum.words):
            raise ValueError("language_model cannot go with a model, frozen parts or a curriculum")
        if self.synchrony and (self.model or self.language_model or self.frozen or self.curriculum.words):
            raise ValueError("synchrony cannot go with another model, frozen parts or a curriculum")
        chooser = self.data.validation[0].partition(":")[0]
        if "test" in (chooser, *self.training_splits):
            raise ValueError("the test split may neither be trained on nor choose a checkpoint")
        if isinstance(self.data.shares, tuple) and sum(self.data.shares) >= 1:
            raise ValueError("data.shares must leave a share for the first set of data")
        for stage in self.plan:
            if self.data.cached_copies and not {"video", "video.trunk"} & set(stage.frozen):
                raise ValueError(f'stage {stage.name}: data.cached_copies needs frozen = ["video.trunk"]')
        by_frame = any(stage.objective.frame_loss or stage.objective.sound_loss for stage in self.plan)
        if by_frame and self.model and self.model.min_frames:
            raise ValueError("objective.frame_loss and objective.sound_loss cannot go with min_frames")
        if len(set(self.curriculum.words)) < len(self.curriculum.words):
            raise ValueError("curriculum.words names a count twice")
        if len({stage.name for stage in self.plan}) < len(self.plan):
            raise ValueError('stages: each needs a name of its own, and "main" is the last one\'s')
        return self

    def import_classes(self) -> None:
        """Those of the user's own that it names. Stored models that have them can then be built too."""
        for part in custom_parts(self.model):
            part.import_class()

    @property
    def training_splits(self) -> list[str]:
        return list(dict.fromkeys(stage.data.train for stage in self.plan))

    @property
    def plan(self) -> list[Stage]:
        """Every stage in order: those that are named, the curriculum's, and the main one."""
        main = Stage(
            "main",
            self.data,
            self.frozen,
            self.augment,
            self.objective,
            self.optimiser,
            self.schedule,
            self.init,
        )
        named = []
        for name, settings in self.stages.items():
            given = {key: value for key, value in settings if value is not None}
            data: dict[str, Any] = {
                key: given.pop(key) for key in ("shares", "batch_frames", "epoch_clips") if key in given
            }
            named.append(main._replace(name=name, data=self.data.model_copy(update=data), **given))
        course = self.curriculum
        excerpts = main._replace(
            data=self.data.model_copy(update={"train": course.split or self.data.train}),
            frozen=self.frozen + course.frozen,
            schedule=course.schedule or self.schedule,
        )
        first, *rest = *(excerpts._replace(name=f"{n}-word", words=n) for n in course.words), main
        return [*named, first, *(stage._replace(init={}) for stage in rest)]
