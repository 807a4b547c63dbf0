"""The geometry of a mouth crop. Recipes name it; prepared data and model folders record it."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from lipread.settings import Settings


class CropSettings(Settings):
    """How a mouth is cut from a face."""

    width: PositiveInt = 96
    height: PositiveInt = 96
    # The scale: how far apart the eyes of an average face would be, in pixels of the crop.
    eye_distance: PositiveFloat = 54.3
    # Where the mouth lies, as fractions of the width and the height.
    mouth: tuple[float, float] = (0.5, 0.5)
    colour: Literal["grey", "rgb"] = "grey"
    # Seconds over which landmarks are averaged. At 0 they are found in every frame, and used as they are.
    smoothing: float = Field(default=0.5, ge=0, le=2)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one crop's array."""
        return (self.height, self.width) if self.colour == "grey" else (self.height, self.width, 3)
