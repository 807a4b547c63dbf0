import pytest
import torch
from lightning.fabric import Fabric
from numpy.random import default_rng

from lipread.errors import LipreadError
from lipread.models.language import language_loss
from lipread.models.speech_model import SpeechModel
from lipread.training.batch import Example, collate
from lipread.training.objective import batch_loss
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe, read_recipe, recipe_names
from lipread.training.stepping import Stepper

TRUNK = 11_185_088
# Outputs, and the published or counted parameters.
PAPER_SIZES = {
    "lipnet": (28, 6_638_844),
    "swinlip-dctcn": (500, 53_846_656),
    "swinlip-bigru": (1000, 12_465_548 + 7_876_608 + 1_025_000),
    "resnet-dctcn": (500, 52_548_532),
    "tm-ctc-audio": (40, 38_507_048),
    "tm-ctc-video": (40, 37_849_128 + TRUNK),
    "tm-ctc-both": (40, 57_946_152 + TRUNK),
    "language-lstm": (38, 33_665_062),
}


def load(source, *overrides):
    return check_recipe(Recipe, read_recipe(source, overrides))


def has_a_network(name):
    return bool({"model", "language_model"} & read_recipe(name).keys())


def build(recipe, outputs):
    return (
        recipe.language_model.build(outputs) if recipe.language_model else SpeechModel(recipe.model, outputs)
    )


def noise_batch(recipe, frames=3):
    def example(token):
        video = audio = None
        if recipe.model and recipe.model.video:
            view, colour = recipe.model.video.view, recipe.crop.shape[2:] if recipe.crop else ()
            video = 255 * torch.rand(frames, view.height, view.width, *colour)
        if recipe.model and recipe.model.audio:
            audio = torch.randn(frames * 640)
        tokens = torch.tensor([token])
        return Example(
            frames, video, audio, "", tokens, tokens.expand(frames), torch.ones(frames), True, True
        )

    return collate([example(1), example(2)])


@pytest.mark.parametrize("name", PAPER_SIZES)
def test_paper_recipes_have_the_papers_parameters(name):
    outputs, expected = PAPER_SIZES[name]
    with torch.device("meta"):
        model = build(load(name), outputs)
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("name", [name for name in recipe_names() if has_a_network(name)])
def test_every_shipped_recipe_takes_a_training_step(name):
    recipe = load(name)
    assert recipe.description
    if recipe.model and recipe.model.video and recipe.model.video.kind == "pretrained":
        stand_in = "{model_type='dinov2', hidden_size=16, num_hidden_layers=3, num_attention_heads=1}"
        recipe = load(name, f"model.video.config={stand_in}")
    torch.manual_seed(0)
    model, batch = build(recipe, 5), noise_batch(recipe)
    last = list(model.parameters())[-1]
    before = last.clone()

    def loss():
        if recipe.language_model:
            return language_loss(model, batch.tokens, batch.token_lengths)
        return batch_loss(model, batch, recipe.objective, default_rng(0))

    assert (
        Stepper(Fabric(accelerator="cpu"), model, recipe.optimiser, torch.float32).step([(1.0, loss)], 1.0)
        > 0
    )
    assert not last.equal(before)


def test_a_file_extends_a_recipe_and_overrides_come_last(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "debug"\nseed = 1\nschedule = { warmup_steps = 4 }')
    (tmp_path / "mine.toml").write_text(
        'extends = "base.toml"\nseed = 2\n[model.backend]\nkind = "recurrent"'
    )
    recipe = load(tmp_path / "mine.toml", "seed = 3", "data.epoch_steps=none", "data.validation=[a, b:video]")
    assert (recipe.name, recipe.seed, recipe.schedule.warmup_steps, recipe.schedule.epochs) == (
        "mine",
        3,
        4,
        2,
    )
    assert (recipe.data.epoch_steps, recipe.data.validation) == (None, ("a", "b:video"))
    assert recipe.model.backend.width == 512


def test_overrides_may_be_typed_as_in_python_or_as_plain_text():
    recipe = load(
        "debug", "objective.every_modality=True", "optimiser.rate=.5e-3", "licence=2.0", "crop=None"
    )
    assert (recipe.objective.every_modality, recipe.optimiser.rate, recipe.licence) == (True, 0.0005, "2.0")
    assert load("lipnet-small", "model.video.subtract_mean=none").model.video.subtract_mean == "none"
    assert load("debug", "curriculum.words=1,2", "frozen=video").curriculum.words == (1, 2)


def test_a_recipe_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "r.toml").write_bytes('\ufeffextends = "debug"\r\ndomain = "café"\r\n'.encode())
    assert load(tmp_path / "r.toml").domain == "café"


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("[schedule]\nepoch = 3", [], "schedule.epoch: unknown key; did you mean epochs?"),
        ("", ["model.video.widht=3"], "model.video.widht: unknown key; did you mean width?"),
        ("", ["schedule.colours=3"], "schedule.colours: unknown key\n"),
        ("", ["model.backend.kind=lstm"], "'recurrent'"),
        ("", ["schedule.epochs=0"], "schedule.epochs: Input should be greater than 0"),
        ("", ["optimiser.rate=inf"], "finite"),
        ("", ["epochs"], "key=value"),
        ("seed = = 1", [], "line 2"),
    ],
)
def test_a_mistake_in_a_recipe_gets_one_line(cli, toy, tmp_path, text, overrides, message):
    (tmp_path / "r.toml").write_text(f'extends = "debug"\n{text}')
    outcome = cli("train", tmp_path / "r.toml", "--data", toy.path, "-o", tmp_path / "run", *overrides)
    assert (outcome.status, len(outcome.err.splitlines())) == (1, 1)
    assert message in outcome.err
    assert not (tmp_path / "run").exists()


def test_unknown_and_circular_recipes_are_refused(tmp_path):
    with pytest.raises(LipreadError, match=r"no such recipe or file.*lipnet"):
        load("lipnt")
    (tmp_path / "r.toml").write_text('extends = "r.toml"')
    with pytest.raises(LipreadError, match="extends itself"):
        load(tmp_path / "r.toml")
