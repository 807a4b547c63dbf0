"""The one training loop."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from lightning.fabric import Fabric
from lightning.fabric.loggers.logger import Logger

from lipread.arrays import Integers
from lipread.errors import LipreadError
from lipread.training.batch import Batch
from lipread.training.curves import describe_scores, draw_curves, write_history
from lipread.training.initialisation import load_parts
from lipread.training.interrupts import Transaction
from lipread.training.loader import BatchPlan, Mixture, load_batches
from lipread.training.loggers import log_figures
from lipread.training.machine import compile_parts, is_out_of_memory, loader_workers, working_precision
from lipread.training.recipe import Recipe, Stage
from lipread.training.run_folder import Progress, RunFolder
from lipread.training.sampling import draw, plan_batches, share_out
from lipread.training.stepping import Stepper
from lipread.training.task import StageData, Task

log = logging.getLogger(__name__)

# More than float16's loss scale can need, to fall from its start to 1.
MAX_SKIPS_IN_A_ROW = 20
SECONDS_BETWEEN_DRAWINGS = 60
STEPS_BETWEEN_LOGS = 10

OnStep = Callable[[float, float | None], None]


class Loop:
    """Trains a task through a recipe's stages.

    All that it knows is in the checkpoint, or follows from the seed, so it may be killed at any moment.
    """

    def __init__(
        self,
        recipe: Recipe,
        task: Task,
        fabric: Fabric,
        folder: RunFolder,
        on_step: OnStep,
        loggers: Sequence[Logger] = (),
    ) -> None:
        self.recipe, self.task, self.fabric, self.folder = recipe, task, fabric, folder
        self.model, self.on_step = task.model.to(fabric.device), on_step
        self.loggers, self.transaction = loggers, Transaction(defer=fabric.world_size == 1)
        if recipe.machine.compile:
            compile_parts(self.model)
        self.workers = loader_workers(recipe.machine, fabric.device)
        self.learnable = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.progress, self.resumed = Progress(), None
        if folder.checkpoint("last").exists():
            self.progress, states = folder.load("last")
            self.model.load_state_dict(states["model"])
            self.resumed = states["stepper"]
        self.saved_at = self.drawn_at = self.clock = time.monotonic()
        self.cpu_clock = time.process_time()

    def run(self) -> Progress:
        stages, progress = self.recipe.plan, self.progress
        if progress.stage == len(stages):
            self._reopen(stages[-1])
        if progress.stage == len(stages):
            log.info("%s has already finished", self.folder.path)
        elif progress.steps:
            log.info("resuming at step %d, in the %s stage", progress.steps, stages[progress.stage].name)
        for stage in stages[progress.stage :]:
            self._run_stage(stage)
        self._draw()
        return progress

    def _reopen(self, stage: Stage) -> None:
        """Go back into the last stage if it has been given more epochs, with a new optimiser."""
        progress, epochs = self.progress, self.progress.history[-1]["epoch"]
        if epochs >= stage.schedule.epochs:
            return
        if stage.schedule.finished(epochs, self._errors(stage, self.task.stage_data(stage))):
            log.info(
                "the error was flat at the lowest rate after %d epochs, which ends this schedule", epochs
            )
        else:
            progress.stage, progress.epoch = progress.stage - 1, epochs

    def _run_stage(self, stage: Stage) -> None:
        progress = self.progress
        if not progress.stage_steps and not progress.epoch:
            load_parts(self.model, stage.init)
        # This may cache the features of a trunk that has just been loaded.
        data = self.task.stage_data(stage)
        self._set_learning(stage)
        precision = working_precision(self.recipe.machine, self.fabric.device)
        stepper = Stepper(self.fabric, self.model, stage.optimiser, precision)
        if self.resumed:
            stepper.load_state_dict(self.resumed)
            self.resumed = None
            # The run may have been killed between its two checkpoints.
            self._save_if_best(stage, data)
        try:
            while not stage.schedule.finished(progress.epoch, self._errors(stage, data)):
                self._run_epoch(stage, data, stepper)
                self._end_epoch(stage, data, stepper)
        except KeyboardInterrupt:
            if self.transaction.consistent and progress.steps:
                self._save(stepper)
            raise
        progress.stage, progress.epoch, progress.stage_steps = progress.stage + 1, 0, 0
        # Each stage starts with a new optimiser.
        self._save(None)

    def _set_learning(self, stage: Stage) -> None:
        """Frozen parts keep their statistics as well as their weights."""
        self.model.train()
        for weight in self.learnable:
            weight.requires_grad_()
        for name in stage.frozen:
            self.model.get_submodule(name).eval().requires_grad_(False)
        for layer in self.model.modules():
            # cuDNN passes no gradient through a recurrent layer in evaluation mode.
            if isinstance(layer, torch.nn.RNNBase):
                layer.train()
        if not any(weight.requires_grad for weight in self.learnable):
            raise LipreadError("frozen: no part of the model is left to train")

    def _run_epoch(self, stage: Stage, data: StageData, stepper: Stepper) -> None:
        progress, batches, errors = self.progress, self._plan(stage, data.training), self._errors(stage, data)
        while progress.batch < len(batches):
            jobs = [BatchPlan(batch, self._seed(n), progress.pass_frames) for n, batch in enumerate(batches)]
            loader = load_batches(data.training, jobs[progress.batch :], self.workers, self.fabric.device)
            for pieces in loader:
                done = progress.epoch + progress.batch / len(batches)
                rate_scale = stage.schedule.scale(progress.stage_steps, done, errors)
                with self.transaction.changing():
                    if not self._step(stage, stepper, pieces, rate_scale):
                        break
                self.on_step(done, stage.schedule.epochs)
                if time.monotonic() - self.saved_at >= self.recipe.machine.checkpoint_seconds:
                    self._save(stepper)

    def _plan(self, stage: Stage, mixture: Mixture) -> list[Integers]:
        settings = stage.data
        rng = np.random.default_rng((self.recipe.seed, self.progress.stage, self.progress.epoch))
        count = settings.epoch_clips or max(int(np.count_nonzero(mixture.weights)), settings.min_epoch_clips)
        drawn = draw(mixture.weights, count, rng)
        batches = plan_batches(drawn, mixture.frames, settings.batch_frames, rng)
        return share_out(batches, self.fabric.global_rank, self.fabric.world_size)[: settings.epoch_steps]

    def _seed(self, batch: int) -> tuple[int, ...]:
        return self.recipe.seed, self.progress.stage, self.progress.epoch, batch + 1, self.fabric.global_rank

    def _step(self, stage: Stage, stepper: Stepper, pieces: Sequence[Batch], rate_scale: float) -> bool:
        """False if the batch must be loaded again, in smaller pieces."""
        progress, clips = self.progress, sum(len(piece.lengths) for piece in pieces)
        rng = np.random.default_rng((*self._seed(progress.batch), 1))
        torch.manual_seed(rng.integers(1 << 62))
        passes = (
            (len(piece.lengths) / clips, partial(self.task.loss, stage, self.fabric.to_device(piece), rng))
            for piece in pieces
        )
        try:
            loss = stepper.step(passes, rate_scale)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self._lower_budget(pieces)
            return False
        progress.count_step(loss)
        if loss is not None and progress.steps % STEPS_BETWEEN_LOGS == 0:
            log_figures(self.loggers, {"step loss": loss, "step rate": stepper.rate}, progress.steps)
        if progress.skips_in_a_row >= MAX_SKIPS_IN_A_ROW:
            raise LipreadError(
                f"stopped at step {progress.steps}: the loss or its gradient was not finite for "
                f"{MAX_SKIPS_IN_A_ROW} steps in a row; try a lower optimiser.rate, "
                "or machine.precision=float32"
            )
        return True

    def _lower_budget(self, pieces: Sequence[Batch]) -> None:
        sizes = [(len(piece.lengths), int(piece.lengths.max())) for piece in pieces]
        divisible = [clips * frames for clips, frames in sizes if clips > 1]
        if not divisible:
            raise LipreadError(
                f"out of memory on one clip of {max(sizes)[1]} frames; use shorter clips or a smaller model"
            )
        self.progress.pass_frames = max(divisible) // 2
        log.warning("out of memory: each batch now goes in pieces of %d frames", self.progress.pass_frames)

    def _errors(self, stage: Stage, data: StageData) -> list[float]:
        return [row[data.validations[0].criteria[0]] for row in self.progress.rows_of(stage.name)]

    def _end_epoch(self, stage: Stage, data: StageData, stepper: Stepper) -> None:
        progress = self.progress
        validates = stage.schedule.validates(progress.epoch + 1)
        scores, readings = self._validate(stage, data) if validates else (None, [])
        with self.transaction.changing():
            progress.epoch, progress.batch = progress.epoch + 1, 0
            if scores is None:
                return
            self._read_clocks()
            row = progress.record(stage.name, stepper.rate, scores)
            # In this order, a best checkpoint without a last one means that the last was removed.
            self._save(stepper)
            self._save_if_best(stage, data)
            if self.fabric.is_global_zero:
                for line in (describe_scores(row), *readings):
                    log.info("%s", line)
                write_history(progress.history, self.folder.path)
            log_figures(
                self.loggers, {name: row[name] for name in ("epoch", "train loss", *scores)}, progress.steps
            )
        if time.monotonic() - self.drawn_at >= SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def _validate(self, stage: Stage, data: StageData) -> tuple[dict[str, float], list[str]]:
        """The scores, and a few readings to show beside them."""
        budget, scores = self.progress.pass_frames or stage.data.batch_frames, dict[str, float]()
        self.model.eval()
        for validation in data.validations:
            scores |= validation.run(self.fabric, budget, self.workers)
        readings = data.validations[0].readings(self.fabric, budget) if self.fabric.is_global_zero else []
        self._set_learning(stage)
        return scores, readings

    def _save_if_best(self, stage: Stage, data: StageData) -> None:
        rows, criteria = self.progress.rows_of(stage.name), data.validations[0].criteria
        best = min(rows, key=lambda row: [row[name] for name in criteria], default=None)
        if best and best["step"] == self.progress.steps and self.fabric.is_global_zero:
            self.folder.save("best", self.progress, model=self.model.state_dict())

    def _save(self, stepper: Stepper | None) -> None:
        self._read_clocks()
        if self.fabric.is_global_zero:
            state = stepper and stepper.state_dict()
            self.folder.save("last", self.progress, model=self.model.state_dict(), stepper=state)
        self.saved_at = time.monotonic()

    def _draw(self) -> None:
        if self.fabric.is_global_zero:
            draw_curves(self.progress.history, self.folder.path)
        self.drawn_at = time.monotonic()

    def _read_clocks(self) -> None:
        now, cpu = time.monotonic(), time.process_time()
        self.progress.seconds += now - self.clock
        self.progress.cpu_seconds += cpu - self.cpu_clock
        self.clock, self.cpu_clock = now, cpu
