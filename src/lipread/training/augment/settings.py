"""What a recipe can ask of augmentation. Plain names are probabilities; ranges are drawn from evenly."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from lipread.settings import Settings

Probability = Annotated[float, Field(ge=0, le=1)]


class AugmentSettings(Settings):
    """The `[augment]` table of a recipe."""

    # A clip is drawn in proportion to (its speaker's clip count) ** -speaker_balance.
    speaker_balance: Probability = 0.0

    # These need word times. `trim` cuts the silence round the speech down to at most `margin` frames.
    trim: Probability = 0.0
    margin: NonNegativeInt = 6
    splice: Probability = 0.0
    reorder: Probability = 0.0
    # One word is cut out.
    omit: Probability = 0.0
    # Its end runs into the start of another sentence, as in a long video.
    follow: Probability = 0.0
    # Played backwards and labelled <unk>, which teaches the model to say that speech is not its own.
    reverse: Probability = 0.0

    # Left at its own pace, with the picture only slightly changed, so that fine detail is learnt too.
    weak: Probability = 0.0

    # Each speaker is first brought to the pace of the average one. This needs word times.
    even_pace: bool = False
    speed: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    # How much the speed wanders within a clip, as the deviation of its logarithm.
    time_warp: NonNegativeFloat = 0.0
    # Each frame is replaced by a neighbour with this probability.
    frame_jitter: Probability = 0.0
    # Played as a slower camera would have recorded it.
    slow_camera: Probability = 0.0
    # The most frames from one of its pictures to the next.
    slowest_camera: float = Field(default=2.1, ge=1)
    # The longest stretch, in frames, to be replaced by the mean image; one is drawn for each second or two.
    time_mask: NonNegativeInt = 0

    flip: Probability = 0.5
    # The largest move of the view, in pixels of the crop.
    shift: NonNegativeFloat = 4.0
    # The largest change of each axis' scale, as a fraction, and the largest tilt, in degrees.
    zoom: NonNegativeFloat = 0.0
    tilt: NonNegativeFloat = 0.0
    # The deviation of a smooth warp that changes the shape of the face, in pixels of the crop.
    warp: NonNegativeFloat = 0.0
    # The deviation of the head's drift during the clip, in pixels of the crop.
    drift: NonNegativeFloat = 0.0
    # The deviation of a warp that comes and goes, as when the head turns, in pixels of the crop.
    sway: NonNegativeFloat = 0.0
    # Seen from one side: half the mouth is foreshortened, and the background shows beyond the cheek.
    turn: Probability = 0.0
    # The largest deviation of a blur, in pixels of the crop, as in a small or heavily compressed face.
    blur: NonNegativeFloat = 0.0
    # The strength, about 0 to 1, of changes in skin tone, light and sharpness.
    light: NonNegativeFloat = 0.0
    # Shown as a negative. On dark skin the lips are often lighter than the face, and not darker.
    negative: Probability = 0.0
    # Motion is scaled by up to this fraction, smoothly over the picture.
    motion_gain: NonNegativeFloat = 0.0
    # The strength, about 0 to 1, of another person's mannerisms: shapes and shades that follow the speech.
    speaking_style: NonNegativeFloat = 0.0
    # The face is hidden for a stretch, or throughout. Only for examples that have sound to go on.
    hide_face: Probability = 0.0

    # For clips of landmarks alone. `rest` puts up to `margin` frames of a resting mouth at each end.
    rest: Probability = 0.0
    # Made anew from scraps of the speaker's clips and labelled <unk>, which stands for ordinary speech.
    scramble: Probability = 0.0
    # The strength, about 0 to 1, of changes in how far each part of the mouth moves, and with which others.
    articulation: NonNegativeFloat = 0.0
    # Shown as the picture of a made-up face that has these shapes.
    paint: Probability = 0.0

    babble: Probability = 0.0
    snr: tuple[float, float] = (0.0, 0.0)
    talkers: tuple[int, int] = (20, 20)
    # The strength, about 0 to 1, of changes in the microphone's response and hiss.
    microphone: NonNegativeFloat = 0.0
    # Heard across a room.
    reverberation: Probability = 0.0
    # The sound is silent, drops out, or is someone else's. Only for examples that have lips to go on.
    spoil_sound: Probability = 0.0

    def weakened(self) -> "AugmentSettings":
        """The settings for a `weak` example."""
        changes = ("zoom", "tilt", "warp", "drift", "sway", "blur", "light", "motion_gain")
        slight = {key: 0.3 * getattr(self, key) for key in changes}
        none = {
            "even_pace": False,
            "speed": (1.0, 1.0),
            "time_warp": 0.0,
            "slow_camera": 0.0,
            "speaking_style": 0.0,
        }
        return self.model_copy(update=slight | none)
