import hashlib
import subprocess
import sys

import pytest
import torch

from lipread.errors import LipreadError
from lipread.zoo.loading import load_model
from lipread.zoo.locating import BUNDLED, find_model
from lipread.zoo.releases import releases_of


def test_a_name_wins_over_a_folder_of_that_name(tmp_path, monkeypatch):
    (tmp_path / "grid").mkdir()
    monkeypatch.chdir(tmp_path)
    assert find_model("grid") == BUNDLED / "grid"
    assert find_model("./grid").samefile(tmp_path / "grid")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_missing_device_is_named():
    with pytest.raises(LipreadError, match="cuda: PyTorch finds no such device"):
        load_model("grid", device="cuda")


def test_listing_and_finding_models_imports_nothing_heavy():
    script = """
import sys
from lipread.cli.commands.models import models
from lipread.zoo.locating import find_model
models(), find_model("grid")
sys.exit(" ".join({"torch", "onnxruntime", "huggingface_hub", "av"} & sys.modules.keys()) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--model grid" in done.stdout


def test_the_token_lists_pin_is_that_of_the_real_file(shared):
    real = (shared / "golden/auto_avsr/unigram5000_units.txt").read_bytes()
    pin = releases_of("model")["auto-avsr"].downloads[0]
    assert (len(real), hashlib.sha256(real).hexdigest()) == (pin.size, pin.sha256)
