"""A recipe: everything that decides what a training run does."""

from typing import Literal, NamedTuple, Self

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


class TokenSettings(Settings):
    """Tokens are found in the training text. A classifier's are the data's classes."""

    # By default, those of the model that training starts from, or else characters.
    kind: Literal["characters", "words", "pieces"] | None = None
    size: PositiveInt | None = None


class DataSettings(Settings):
    train: str = "train"
    # The first of these chooses the best checkpoint and drives a `plateau` schedule.
    validation: tuple[str, ...] = Field(default=("val",), min_length=1)
    # Frames in one step of one process, padding included.
    batch_frames: PositiveInt = 1600
    # Clips drawn for an epoch. By default, as many as there are.
    epoch_clips: PositiveInt | None = None
    # Cuts every epoch short, for a quick trial.
    epoch_steps: PositiveInt | None = None
    validation_clips: PositiveInt | None = None
    # Run the frozen video trunk this many times on each clip before training, and never again.
    cached_copies: NonNegativeInt = 0
    # The share of draws for each set of data after the first. By default, all clips are pooled.
    shares: tuple[PositiveFloat, ...] = ()


class Curriculum(Settings):
    """Stages on excerpts of so many words, before the main one."""

    words: tuple[PositiveInt, ...] = ()
    # By default, the main stage's split and schedule.
    split: str | None = None
    schedule: Schedule | None = None
    # Parts that are fixed until the main stage.
    frozen: tuple[str, ...] = ()


class Solo(Settings):
    """A stage in which one stream learns by itself."""

    schedule: Schedule
    # By default, the main stage's.
    augment: AugmentSettings | None = None


class Solos(Settings):
    """These come first, in this order. What has learnt in one is fixed from then on."""

    audio: Solo | None = None
    video: Solo | None = None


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
    name: str
    split: str
    words: int | None
    schedule: Schedule
    frozen: tuple[str, ...]
    augment: AugmentSettings
    # The one stream that is read, if not all.
    only: str | None = None


class Recipe(Settings):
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
    # Parts that are never trained, by their names in the model: "video", "video.trunk", "backend".
    frozen: tuple[str, ...] = ()
    data: DataSettings = DataSettings()
    augment: AugmentSettings = AugmentSettings()
    objective: ObjectiveSettings = ObjectiveSettings()
    optimiser: OptimiserSettings = OptimiserSettings()
    schedule: Schedule = Schedule()
    curriculum: Curriculum = Curriculum()
    solo: Solos = Solos()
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
        if sum(self.data.shares) >= 1:
            raise ValueError("data.shares must leave a share for the first set of data")
        if self.data.cached_copies and "video.trunk" not in self.frozen:
            raise ValueError('data.cached_copies needs frozen = ["video.trunk"]')
        if self.objective.frame_loss and self.model and self.model.min_frames:
            raise ValueError("objective.frame_loss cannot go with min_frames")
        if len(set(self.curriculum.words)) < len(self.curriculum.words):
            raise ValueError("curriculum.words names a count twice")
        if self.solo != Solos() and (self.curriculum.words or not (self.model and self.model.fuses_late)):
            raise ValueError("solo stages need a late fusion, such as a vote, and no curriculum")
        return self

    def import_classes(self) -> None:
        """Those of the user's own that it names. Stored models that have them can then be built too."""
        for part in custom_parts(self.model):
            part.import_class()

    @property
    def training_splits(self) -> list[str]:
        return list(dict.fromkeys(stage.split for stage in self.stages))

    @property
    def stages(self) -> list[Stage]:
        course = self.curriculum
        split, schedule = course.split or self.data.train, course.schedule or self.schedule
        early = [
            Stage(f"{n}-word", split, n, schedule, self.frozen + course.frozen, self.augment)
            for n in course.words
        ]
        frozen = self.frozen
        for stream, solo in (("audio", self.solo.audio), ("video", self.solo.video)):
            if solo is not None:
                augment = solo.augment or self.augment
                early.append(Stage(stream, self.data.train, None, solo.schedule, frozen, augment, stream))
                frozen += (stream, "head")
        return [*early, Stage("main", self.data.train, None, self.schedule, frozen, self.augment)]
