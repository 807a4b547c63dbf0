"""SwinLip with DC-TCN on a GPU, against the plain eager version at PyTorch's defaults."""

from collections.abc import Callable, Iterator

from benchmarks.harness import Bench, Call, Row, Unavailable

CLASSES = 500
# One timing covers several batches, so that starting and stopping the clock counts for little.
BATCHES = 10
WARM_UP_BATCHES = 3


def rows(bench: Bench) -> Iterator[Row]:
    import torch

    if not torch.cuda.is_available():
        raise Unavailable("PyTorch finds no CUDA device")
    clips = 4 if bench.quick else 32
    for title, training in (("training steps", True), ("inference batches", False)):
        arguments = {"training": training, "clips": clips}
        for name, compiled in (("mixed precision", False), ("mixed precision, compiled", True)):
            yield Row(
                f"SwinLip with DC-TCN on a GPU, {BATCHES} {title} of {clips} clips, {name}",
                Call("lipread", prepare, {**arguments, "plain": False, "compiled": compiled}),
                [Call("plain", prepare, {**arguments, "plain": True})],
            )


def prepare(
    training: bool, clips: int, plain: bool, compiled: bool = False, device: str = "cuda"
) -> Callable[[], object]:
    import torch

    from benchmarks.plain_networks import PlainSwinLip
    from lipread.models.systems import DCTCNDecoder, SwinLip
    from lipread.training.machine import compile_parts

    # With no lengths, the product's DC-TCN is the plain one.
    model = torch.nn.Sequential(PlainSwinLip() if plain else SwinLip(), DCTCNDecoder(num_classes=CLASSES))
    model.to(device).train(training)
    if compiled:
        compile_parts(model)
    optimiser = torch.optim.AdamW(model.parameters(), fused=None if plain else True)
    frames = torch.randn(clips, 29, 88, 88, device=device)
    labels = torch.randint(CLASSES, (clips,), device=device)

    def run(batches: int = BATCHES) -> float:
        for _ in range(batches):
            optimiser.zero_grad()
            with torch.set_grad_enabled(training), torch.autocast(device, torch.bfloat16, enabled=not plain):
                loss = torch.nn.functional.cross_entropy(model(frames), labels)
            if training:
                loss.backward()
                optimiser.step()
        # Reading a value waits for the device to finish.
        return loss.item()

    run(WARM_UP_BATCHES)
    return run
