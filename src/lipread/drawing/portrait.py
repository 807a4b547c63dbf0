"""The still part of the face. Its units put the eyes 64 apart, with the origin midway between them."""

from dataclasses import dataclass

import cv2
import numpy as np

from lipread.drawing.canvas import Canvas, curve, symmetric

WIDTH, HEIGHT = 480, 360
ORIGIN = (240, 150)
_OVERSAMPLING = 2

_SKINS = np.array([(240, 200, 172), (196, 142, 106)])
_HAIRS = np.array([(104, 64, 42), (44, 32, 32)])
_SHIRTS = np.array([(38, 112, 122), (70, 84, 150)])
_IRISES = np.array([(72, 108, 104), (86, 56, 38)])


@dataclass(frozen=True)
class Looks:
    """What sets one drawn face apart from another. Colours are RGB."""

    skin: np.ndarray
    hair: np.ndarray
    shirt: np.ndarray
    iris: np.ndarray
    mouth_size: float
    lip_fullness: float

    @classmethod
    def choose(cls, random: np.random.Generator) -> "Looks":
        skin, hair, shirt, iris = (
            a + random.random() * (b - a) for a, b in (_SKINS, _HAIRS, _SHIRTS, _IRISES)
        )
        return cls(skin, hair, shirt, iris, random.uniform(0.96, 1.04), random.uniform(0.92, 1.08))

    @property
    def shadow(self) -> np.ndarray:
        return np.asarray(self.skin * (0.68, 0.55, 0.5))

    @property
    def lips(self) -> np.ndarray:
        return np.asarray(self.skin * (0.84, 0.52, 0.59))


def paint_portrait(looks: Looks) -> np.ndarray:
    """The whole picture but for the mouth, as RGB bytes."""
    wall = np.linspace((228, 236, 238), (196, 212, 218), HEIGHT * _OVERSAMPLING, dtype=np.float32)[:, None]
    origin = (ORIGIN[0] * _OVERSAMPLING, ORIGIN[1] * _OVERSAMPLING)
    canvas = Canvas(wall.repeat(WIDTH * _OVERSAMPLING, axis=1), origin, _OVERSAMPLING)
    _paint_body(canvas, looks)
    face = _paint_head(canvas, looks)
    _paint_nose(canvas, looks)
    for side in (-1, 1):
        _paint_eye(canvas, looks, side)
    _paint_fringe(canvas, looks, face)
    return cv2.convertScaleAbs(cv2.resize(canvas.pixels, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA))


def _paint_body(canvas: Canvas, looks: Looks) -> None:
    hair = symmetric((30, -118), (84, -88), (98, -10), (102, 70), (94, 128), (40, 132))
    canvas.paint(canvas.shape(hair), looks.hair * 0.78)
    shirt = symmetric((30, 138), (70, 152), (140, 168), (162, 230), (165, 300))
    canvas.paint(canvas.shape(shirt), looks.shirt)
    neck = symmetric((37, 60), (35, 125), (40, 142), (56, 150), (44, 176), (14, 188))
    canvas.paint(canvas.shape(neck * (1.13, 1.035)) * canvas.shape(shirt), looks.shirt * 0.75)
    canvas.paint(canvas.shape(neck), looks.skin * 0.95)
    canvas.paint(canvas.shape(neck) * canvas.oval(0, 100, 50, 34, blur=6), looks.shadow, 0.65)


def _paint_head(canvas: Canvas, looks: Looks) -> np.ndarray:
    for side in (-1, 1):
        canvas.paint(canvas.oval(side * 72, 16, 8, 18), looks.skin * (0.94, 0.88, 0.86))
        canvas.paint(canvas.oval(side * 73, 15, 3, 10, blur=1), looks.shadow, 0.6)
    outline = symmetric((30, -92), (68, -66), (73, 0), (69, 50), (54, 90), (20, 117))
    face = canvas.shape(outline)
    canvas.paint(face, looks.skin)
    canvas.paint(face * (1 - canvas.shape(outline * 0.94 - (2, 0), blur=7)), looks.shadow, 0.5)
    for side in (-1, 1):
        canvas.paint(face * canvas.oval(side * 43, 36, 16, 11, blur=7), looks.lips, 0.2)
    canvas.paint(canvas.oval(0, 100, 13, 6, blur=4), (255, 240, 225), 0.16)
    return face


def _paint_nose(canvas: Canvas, looks: Looks) -> None:
    for side, depth in ((-1, 0.2), (1, 0.4)):
        flip = (side, 1)
        canvas.paint(
            canvas.line(curve((13, -10), (6, 2), (8, 22), (12, 34)) * flip, 3, 2.4), looks.shadow, depth
        )
        wing = curve((12, 30), (17, 37), (15, 43), (10, 43)) * flip
        canvas.paint(canvas.line(wing, 1.2, blur=0.8), looks.shadow, 0.7)
        canvas.paint(canvas.oval(side * 7.5, 42, 3.4, 1.6, blur=0.6), looks.shadow * 0.55, 0.85)
    canvas.paint(canvas.oval(0, 45, 10, 2.5, blur=2), looks.shadow, 0.55)
    canvas.paint(canvas.oval(-1, 33, 4, 4, blur=2), (255, 244, 232), 0.35)
    canvas.paint(canvas.oval(0, 53, 2, 5, blur=1.5), looks.shadow, 0.22)


def _paint_eye(canvas: Canvas, looks: Looks, side: int) -> None:
    flip, x, lashes = (side, 1), side * 32, (44, 30, 30)
    canvas.paint(canvas.oval(x, -4, 18, 9, blur=4), looks.shadow, 0.3)
    upper = curve((18, 2), (23, -7), (39, -9), (47, 0)) * flip
    lower = curve((47, 0), (40, 7), (26, 7), (18, 2)) * flip
    opening = canvas.shape(np.vstack([upper, lower]))
    canvas.paint(opening, (246, 243, 240))
    canvas.paint(opening * canvas.oval(x, -1, 6.8, 6.8), looks.iris * 0.6)
    canvas.paint(opening * canvas.oval(x, -0.6, 5.6, 5.6), looks.iris)
    canvas.paint(canvas.oval(x, -1, 2.7, 2.7), (20, 16, 18))
    canvas.paint(canvas.oval(x - 2.4, -3.2, 1.2, 1.2), (255, 255, 255), 0.9)
    canvas.paint(canvas.line(upper, 1.5), lashes)
    canvas.paint(canvas.line(lower, 0.5), looks.shadow, 0.7)
    canvas.paint(canvas.line(upper[8:-6] - (0, 4), 0.5, blur=0.5), looks.shadow, 0.7)
    brow = curve((14, -17), (15, -23), (40, -28), (54, -17), (53, -17), (40, -22), closed=True) * flip
    canvas.paint(canvas.shape(brow, blur=0.5), looks.hair, 0.9)


def _paint_fringe(canvas: Canvas, looks: Looks, face: np.ndarray) -> None:
    left = curve(
        (24, -106),
        (22, -70),
        (-20, -48),
        (-62, -40),
        (-70, 14),
        (-88, -14),
        (-80, -84),
        (-26, -116),
        closed=True,
    )
    right = curve(
        (14, -108), (20, -72), (52, -56), (66, -28), (71, 14), (88, -16), (78, -84), (40, -108), closed=True
    )
    for lock, shade in ((right, 0.9), (left, 1)):
        canvas.paint(face * canvas.shape(lock + np.array([0, 3]), blur=3), looks.shadow, 0.5)
        canvas.paint(canvas.shape(lock), looks.hair * shade)
    sheen = canvas.line(curve((6, -90), (-24, -88), (-56, -70), (-70, -42)), 7, blur=4)
    canvas.paint(sheen, looks.hair * 1.5 + 20, 0.45)
