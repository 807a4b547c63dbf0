"""The manual's Python examples run, the names and pages that it names exist, and its API page is whole."""

import dataclasses
import inspect
import pkgutil
import re
import shutil
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import torch
from support.posteriors import info_for, say, tokenizer_for
from support.prepared import write_prepared
from support.sample import SENTENCE, sample_frames
from support.serving import serving
from support.tiny_models import tiny_info, tiny_model

import lipread
from lipread.corpora.manifest import Clip
from lipread.models.export import write_model_folder
from lipread.pipeline.reader import FileOptions

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("src/lipread/bundled/*/README.md")),
]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
    )
]
API = (ROOT / "docs/api.md").read_text("utf-8")
CROPS = np.zeros((45, 96, 96), np.uint8)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}")


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """What the examples take a reader to have."""
    folder, model = tmp_path_factory.mktemp("manual"), tiny_model("streaming-swinlip")
    write_model_folder(model, tiny_info(model), folder / "my-model")
    shutil.copytree(folder / "my-model", folder / "my-run")
    for name in ("DATA", "data/grid"):
        write_prepared(folder / name, [(Clip("a", "train", "", SENTENCE, len(CROPS)), CROPS, None)])
    return folder


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(users_files)
    for name in re.findall(r'"(\w+\.mp4)"', code):
        shutil.copy(lipread.SAMPLE, name)
    tokenizer = tokenizer_for("words")
    given = {
        "crops": torch.from_numpy(CROPS[None]) if "load_swinlip" in code else CROPS[:5],
        "info": info_for(tokenizer),
        "log_probs": say(tokenizer, "open the door"),
        "my_camera": lambda: ((index / 25, frame) for index, frame in enumerate(sample_frames())),
    }
    if "127.0.0.1:8000" in code:
        with serving(tmp_path) as server:
            exec(code.replace("http://127.0.0.1:8000", server.url), given)
    else:
        exec(code, given)


@each_page
def test_every_dotted_name_exists(page):
    for name in re.findall(r"(?<![\w/.-])lipread(?:\.[A-Za-z_]\w*)+", page.read_text("utf-8")):
        assert pkgutil.resolve_name(name) is not None


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_architecture_page_names_files_that_exist():
    sources = [path.as_posix() for path in ROOT.glob("src/lipread/**/*.py")] + ["/hatch_build.py"]
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in sources)] == []


def first_cells(heading):
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", API, re.M)
    return [
        name
        for table in tables
        for row in table.splitlines()
        for name in re.findall("`(.*?)`", row.split("|")[1])
    ]


def test_the_api_page_has_every_public_name_with_its_parameters():
    documented = dict(re.fullmatch(r"([\w.]+)(?:\((.*)\))?", each).groups() for each in first_cells("Name"))
    assert {name.split(".")[0] for name in documented} == {*lipread.__all__, "__version__"}
    for owner in ("Transcript", "Stream"):
        members = {name for name in vars(getattr(lipread, owner)) if not name.startswith("_")}
        fields = {field.name for field in dataclasses.fields(lipread.Transcript)}
        assert {f"{owner}.{name}" for name in members - fields} <= set(documented)
    for name, parameters in documented.items():
        found = reduce(getattr, name.split("."), lipread)
        if parameters is not None:
            actual = [each for each in inspect.signature(found).parameters if each != "self"]
            assert re.findall(r"\w+", parameters) == actual, name
    assert set(first_cells("Option")) == set(FileOptions.__annotations__)
