"""How each phoneme looks and sounds. The names are ARPAbet's, with diphthongs spelt as two vowels."""

from typing import NamedTuple


class Pose(NamedTuple):
    """The visible articulators, each from 0 to 1 unless it says otherwise."""

    jaw: float = 0
    parting: float = 0  # of the lips; below 0 they are pressed together
    spread: float = 0  # from -1, rounded, to 1, as in a smile
    teeth: float = 0  # how far the lips draw back from them
    tongue: float = 0  # 0.5 is behind the upper teeth, 1 is between the teeth
    tuck: float = 0  # of the lower lip, under the upper teeth


class Sound(NamedTuple):
    """The synthesiser's settings: levels from 0 to 1, and frequencies in hertz."""

    voicing: float = 0
    first_formant: float = 500
    second_formant: float = 1500
    third_formant: float = 2500
    noise: float = 0
    noise_centre: float = 3000
    noise_width: float = 1500


class Phoneme(NamedTuple):
    """How long a phoneme usually lasts, and how it looks and sounds."""

    seconds: float
    pose: Pose
    # How strongly the pose holds out against its neighbours: lips must meet for P, while H has no shape.
    firmness: float
    sound: Sound
    stop: bool = False  # the noise comes as a burst, after a closure


_CLOSED = Pose(jaw=0.05, parting=-0.3)
_TUCKED = Pose(jaw=0.1, parting=0.16, spread=0.15, teeth=1, tuck=1)
_DENTAL = Pose(jaw=0.3, parting=0.42, spread=0.15, teeth=0.7, tongue=1)
_ALVEOLAR = Pose(jaw=0.2, parting=0.35, spread=0.3, teeth=0.7, tongue=0.5)
_HISSED = Pose(jaw=0.02, parting=0.28, spread=0.55, teeth=1)
_HUSHED = Pose(jaw=0.05, parting=0.45, spread=-0.5, teeth=1)
_VELAR = Pose(jaw=0.42, parting=0.45, spread=0.1, teeth=0.3)

PHONEMES = {
    "IY": Phoneme(0.11, Pose(0.2, 0.38, 1, 0.9), 1, Sound(1, 280, 2280, 3000)),
    "IH": Phoneme(0.07, Pose(0.32, 0.46, 0.6, 0.7), 1, Sound(1, 400, 1950, 2550)),
    "EH": Phoneme(0.09, Pose(0.6, 0.68, 0.55, 0.6), 1, Sound(1, 560, 1820, 2480)),
    "AE": Phoneme(0.1, Pose(0.88, 0.9, 0.5, 0.6), 1, Sound(1, 720, 1650, 2400)),
    "AA": Phoneme(0.11, Pose(1, 1, 0, 0.4), 1, Sound(1, 740, 1120, 2450)),
    "AH": Phoneme(0.06, Pose(0.5, 0.55, 0, 0.35), 0.8, Sound(0.9, 600, 1300, 2420)),
    "AO": Phoneme(0.15, Pose(0.65, 0.66, -0.7, 0.1), 1.2, Sound(1, 520, 820, 2420)),
    "UH": Phoneme(0.06, Pose(0.3, 0.34, -0.75, 0.1), 1.2, Sound(1, 440, 1050, 2250)),
    "UW": Phoneme(0.13, Pose(0.18, 0.22, -1), 1.6, Sound(1, 300, 900, 2240)),
    "ER": Phoneme(0.11, Pose(0.35, 0.44, -0.3, 0.4), 1, Sound(1, 490, 1350, 1700)),
    "W": Phoneme(0.07, Pose(0.08, 0.1, -1), 3, Sound(0.6, 290, 620, 2150)),
    "Y": Phoneme(0.06, Pose(0.15, 0.3, 0.5, 0.7), 1, Sound(0.6, 250, 2100, 3200)),
    "R": Phoneme(0.06, Pose(0.2, 0.3, -0.6, 0.55), 1.6, Sound(0.65, 320, 1080, 1400)),
    "L": Phoneme(0.06, Pose(0.5, 0.55, 0.15, 0.5, 0.7), 1.3, Sound(0.6, 340, 1100, 2900)),
    "M": Phoneme(0.08, _CLOSED, 6, Sound(0.4, 250, 1000, 2100)),
    "N": Phoneme(0.07, _ALVEOLAR, 1.2, Sound(0.4, 250, 1600, 2650)),
    "NG": Phoneme(0.07, _VELAR, 0.6, Sound(0.4, 250, 2100, 2800)),
    "P": Phoneme(0.09, _CLOSED, 6, Sound(0, 350, 900, 2100, 0.5, 900, 700), stop=True),
    "B": Phoneme(0.07, _CLOSED, 6, Sound(0.18, 200, 900, 2100, 0.25, 700, 500), stop=True),
    "T": Phoneme(0.07, _ALVEOLAR, 1.2, Sound(0, 350, 1700, 2650, 0.55, 4300, 1300), stop=True),
    "D": Phoneme(0.06, _ALVEOLAR, 1.2, Sound(0.18, 200, 1700, 2650, 0.3, 3600, 1000), stop=True),
    "K": Phoneme(0.08, _VELAR, 0.7, Sound(0, 300, 2000, 2500, 0.55, 2100, 450), stop=True),
    "G": Phoneme(0.07, _VELAR, 0.7, Sound(0.18, 200, 2000, 2500, 0.3, 1800, 350), stop=True),
    "CH": Phoneme(0.11, _HUSHED, 2, Sound(0, 350, 1850, 2800, 0.6, 3200, 800), stop=True),
    "JH": Phoneme(0.09, _HUSHED, 2, Sound(0.25, 250, 1850, 2800, 0.4, 2900, 700), stop=True),
    "F": Phoneme(0.09, _TUCKED, 4, Sound(0, 340, 1100, 2100, 0.14, 3500, 3000)),
    "V": Phoneme(0.06, _TUCKED, 4, Sound(0.3, 220, 1100, 2100, 0.09, 3500, 3000)),
    "TH": Phoneme(0.09, _DENTAL, 3, Sound(0, 320, 1400, 2550, 0.12, 6500, 1800)),
    "DH": Phoneme(0.06, _DENTAL, 3, Sound(0.3, 270, 1400, 2550, 0.08, 6500, 1800)),
    "S": Phoneme(0.09, _HISSED, 2, Sound(0, 320, 1500, 2600, 0.4, 5600, 900)),
    "Z": Phoneme(0.08, _HISSED, 2, Sound(0.3, 240, 1500, 2600, 0.25, 5600, 900)),
    "SH": Phoneme(0.1, _HUSHED, 2, Sound(0, 300, 1850, 2750, 0.45, 2900, 800)),
    "ZH": Phoneme(0.08, _HUSHED, 2, Sound(0.3, 260, 1850, 2750, 0.28, 2900, 800)),
    "HH": Phoneme(0.06, Pose(0.5, 0.55, 0, 0.3), 0.3, Sound(0, 500, 1500, 2500, 0.15, 1400, 900)),
}
SILENCE = Phoneme(0, Pose(), 1, Sound())
