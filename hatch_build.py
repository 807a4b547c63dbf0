"""Build hook: put the face and voice networks into the package, so that reading needs no download."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DOWNLOAD = "pip download --no-deps --only-binary :all: --python-version 3.11 --platform manylinux_2_28_x86_64"


@dataclass(frozen=True)
class Wheel:
    """A wheel on the user's package index, of which a few files are kept."""

    requirement: str
    sha256: str
    # The environment variable that names a local copy, for a build with no network.
    offline_setting: str
    # Under `src/lipread`.
    folder: str
    member_sha256: dict[str, str]


WHEELS = [
    Wheel(
        "mediapipe==0.10.21",
        "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
        "LIPREAD_MEDIAPIPE_WHEEL",
        "face/weights",
        {
            "mediapipe/modules/face_detection/face_detection_short_range.tflite": (
                "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8"
            ),
            "mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite": (
                "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1"
            ),
            "mediapipe/modules/face_landmark/face_landmark.tflite": (
                "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814"
            ),
            "mediapipe-0.10.21.dist-info/LICENSE": (
                "8707eef0533987efc5b155d64761eeb6e20793f50b9bd1a68dad1cf4719d0ed8"
            ),
        },
    ),
    Wheel(
        "silero-vad==6.3",
        "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90",
        "LIPREAD_SILERO_WHEEL",
        "activity/weights",
        {
            "silero_vad/data/silero_vad_16k_sequence.onnx": (
                "b8918bcf4e9e13870dd43a6eda22ab4faaa0afcb22b9c7cd6bc85900d30cffca"
            ),
            "silero_vad-6.3.dist-info/licenses/LICENSE": (
                "2e63e9a38b6e8fc0c7bc37ce174caca1862870856c6daf5697cfb785e925520b"
            ),
        },
    ),
]


class NetworksHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for wheel in WHEELS:
            unpack(wheel, Path(self.root, "src", "lipread", wheel.folder))


def unpack(wheel: Wheel, folder: Path) -> None:
    if all(_is_intact(folder / Path(member).name, digest) for member, digest in wheel.member_sha256.items()):
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(os.environ.get(wheel.offline_setting) or _download(wheel, scratch))
        if not _is_intact(path, wheel.sha256):
            raise _failure(wheel, f"{path} is missing or is not the expected wheel")
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path) as archive:
            for member in wheel.member_sha256:
                (folder / Path(member).name).write_bytes(archive.read(member))


def _download(wheel: Wheel, folder: str) -> Path:
    command = [sys.executable, "-m", *DOWNLOAD.split(), wheel.requirement, "--dest", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise _failure(wheel, f"the download failed:\n{result.stderr.strip()}")
    return next(Path(folder).glob("*.whl"))


def _is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


def _failure(wheel: Wheel, cause: str) -> RuntimeError:
    return RuntimeError(
        f"Cannot get the networks in {wheel.requirement}: {cause}\n"
        f"To build offline, fetch the wheel elsewhere with `{DOWNLOAD} {wheel.requirement}` "
        f"and set {wheel.offline_setting} to its path."
    )
