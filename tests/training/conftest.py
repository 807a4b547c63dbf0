import pytest
from support.toy_speech import TINY, write_sentences

from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe, read_recipe
from lipread.training.run_folder import RunFolder
from lipread.training.train import train


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return write_sentences(tmp_path_factory.mktemp("toy") / "data")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def fit(toy, tiny):
    """Train the tiny recipe, with overrides, and return the run's folder."""

    def run(folder, *overrides, data=None, init=(), recipe=tiny, **options):
        checked = check_recipe(Recipe, read_recipe(recipe, overrides))
        train(checked, data or [toy], folder, [str(each) for each in init], **options)
        return RunFolder(folder)

    return run


@pytest.fixture(scope="session")
def learnt(fit, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("learnt") / "run", "schedule.epochs=12", "schedule.validate_every=3")


@pytest.fixture(autouse=True)
def no_pictures(request, monkeypatch):
    """Drawing the curves takes longer than most of these runs."""
    if "draws_curves" not in request.node.name:
        monkeypatch.setattr("lipread.training.loop.draw_curves", lambda history, folder: None)
