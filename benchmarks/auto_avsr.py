"""Full-size Auto-AVSR on a 10-second clip, imported from the golden vectors' synthetic weights.

Random weights do not know when to stop, so the decoder is made to end after `SENTENCE` tokens, about what
ten seconds of speech hold.
"""

import json
import multiprocessing
import runpy
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Call, Row

SECONDS, SENTENCE, BEAM, THREADS, TOKENS = 10, 36, 40, 2, 5049


def rows(bench: Bench) -> Iterator[Row]:
    for precision in ("float32", "int8"):
        folder = bench.cache / "auto-avsr" / precision
        if not (folder / "lm").is_dir():
            # In a process of its own, whose memory no measurement can inherit.
            maker = multiprocessing.get_context("spawn").Process(target=make, args=(bench.shared, folder))
            maker.start()
            maker.join()

    def given(precision, **more):
        return {
            "folder": bench.cache / "auto-avsr" / precision,
            "seconds": 2 if bench.quick else SECONDS,
            **more,
        }

    def row(title, ours, *baselines, **more):
        int8 = Call("lipread, imported with --int8", ours, given("int8", **more))
        return Row(f"Auto-AVSR: {title}", Call("lipread", ours, given("float32", **more)), [int8, *baselines])

    plain = Call("plain eager float32", plain_encoder, {"seconds": given("float32")["seconds"]})
    yield row("front end and encoder", encoder, plain)
    uncached = Call("eager float32 PyTorch, no cache", plain_step, given("float32"))
    yield row(f"the decoder's step in mid-sentence, beam {BEAM}", cached_step, uncached)
    yield row("crops to words", reading, lm=False)
    yield row("crops to words, with its language model", reading, lm=True)


def make(shared: Path, folder: Path) -> None:
    import torch

    from lipread.models.importers.convert import import_checkpoint

    golden = shared / "golden"
    layouts = json.loads((golden / "auto_avsr/layout.json").read_text(encoding="utf-8"))
    make_state_dict = runpy.run_path(str(golden / "weights.py"))["make_state_dict"]
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("older_video", "lm"):
        if not (folder / name).is_dir():
            checkpoint = folder / f"{name}.pth"
            torch.save(make_state_dict(layouts[name]["tensors"]), checkpoint)
            tokens = golden / "auto_avsr/unigram5000_units.txt"
            import_checkpoint(checkpoint, folder / name, tokens=tokens, int8=folder.name == "int8")
            checkpoint.unlink()


def crops(seconds):
    import numpy as np

    return np.random.default_rng(0).integers(0, 256, (25 * seconds, 96, 96), np.uint8)


def module(folder):
    import torch

    from lipread.models.storage import load_module

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    return load_module(Path(folder, "older_video"))[0]


def encoder(folder, seconds):
    from lipread.zoo.loading import load_model

    network, video = load_model(Path(folder, "older_video"), threads=THREADS).network, crops(seconds)
    return lambda: network.run(video, None)


def plain_encoder(seconds):
    import torch

    from benchmarks.plain_systems import auto_avsr

    torch.set_num_threads(THREADS)
    model, video = torch.nn.Sequential(*auto_avsr(TOKENS)).eval(), torch.from_numpy(crops(seconds))[None]
    return torch.inference_mode()(lambda: model((video, None)).log_softmax(-1))


class Paced:
    """A decoder that ends every sentence at the same length, and keeps its steps' arguments."""

    def __init__(self, decoder, end):
        self.decoder, self.end, self.steps = decoder, end, []

    def start(self):
        return self._pace(self.decoder.start())

    def advance(self, states, tokens):
        self.steps.append((states, tokens))
        return self._pace(self.decoder.advance(states, tokens))

    def _pace(self, prediction):
        if len(self.steps) < SENTENCE:
            prediction.log_probs[:, self.end] = -float("inf")
        else:
            prediction.log_probs[:, : self.end] = -float("inf")
        return prediction


def cached_step(folder, seconds):
    """The beam is that of a real search, half-way through."""
    from lipread.runtime.attention_decoder import OnnxDecoder
    from lipread.search.joint import joint_search
    from lipread.zoo.loading import load_model

    model = load_model(path := Path(folder, "older_video"), threads=THREADS)
    info, network = model.info, model.network
    outputs = network.run(crops(seconds), None)
    paced = Paced(OnnxDecoder(path, info.end_token, THREADS).attend(outputs.features), info.end_token)
    joint_search(outputs.log_probs, paced, info.end_token, info.search)
    return lambda: paced.decoder.advance(*paced.steps[SENTENCE // 2])


def plain_step(folder, seconds):
    """Every prefix is read again from its start. The clip's keys and values are made once for the beam."""
    import torch

    decoder = module(folder).head.decoder
    features, prefixes = torch.randn(1, 25 * seconds, 768), torch.randint(1, 5000, (BEAM, SENTENCE // 2 + 2))
    decoder.final_norm.register_forward_pre_hook(lambda _, inputs: inputs[0][:, -1])

    def work():
        clip = [part.expand(BEAM, -1, -1) for part in decoder.remember(features)]
        return decoder(prefixes, clip).log_softmax(-1)

    return work


def reading(folder, seconds, lm):
    from lipread.runtime.attention_decoder import OnnxDecoder
    from lipread.zoo.loading import load_model

    attend = OnnxDecoder.attend
    OnnxDecoder.attend = lambda self, features: Paced(attend(self, features), self.end_token)
    reader = load_model(Path(folder, "older_video"), threads=THREADS, lm=Path(folder, "lm") if lm else None)
    video = crops(seconds)
    reader.read(video[:25], None)

    def work():
        start = time.perf_counter()
        reader.read(video, None)
        return f"real-time factor {(time.perf_counter() - start) / seconds:.2f} on the first run"

    return work
