import ast
import subprocess
import sys
from pathlib import Path

import pytest

import lipread

SOURCE = Path(lipread.__file__).parent
LAYERS = ["media", "face", "text", "search", "runtime", "activity", "recognisers", "phrases", "pipeline"]
LAYERS += ["corpora", "evaluation", "drawing", "models"]
LAYERS += ["training", "server", "cli"]


def imported_packages(path):
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("lipread."):
            yield node.module.split(".")[1]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_those_above_it(layer):
    files = list((SOURCE / layer).rglob("*.py"))
    below = LAYERS[LAYERS.index(layer) + 1 :]
    assert files
    assert [(path.name, name) for path in files for name in imported_packages(path) if name in below] == []


def test_the_training_loop_needs_no_video_decoder():
    code = "import sys, lipread.training.train; print({'av', 'ai_edge_litert'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
