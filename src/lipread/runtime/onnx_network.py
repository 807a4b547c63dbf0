"""A model folder's network on ONNX Runtime, which is how a CPU runs it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Pixels
from lipread.errors import ModelError
from lipread.files import StrPath
from lipread.runtime.folder import GraphInfo, Part, graph_file, read_info
from lipread.runtime.network import Outputs, State, count_frames, new_state, whole_frames
from lipread.runtime.onnx_session import Session, default_threads, open_session

Arrays = Sequence[NDArray[Any]]


class GraphSession:
    """One ONNX file, opened when first used. A causal one also takes and gives its past."""

    def __init__(self, path: Path, graph: GraphInfo, threads: int) -> None:
        if not path.is_file():
            raise ModelError(f"{path}: missing from the model folder")
        self.path, self.graph, self.threads = path, graph, threads

    @cached_property
    def _session(self) -> Session:
        # Chunks run side by side, a core each, which beats sharing every small operation among cores.
        return open_session(self.path, 1 if self.graph.chunk else self.threads)

    @cached_property
    def _names(self) -> list[str]:
        return [argument.name for argument in self._session.get_inputs()]

    @cached_property
    def _empty_past(self) -> Arrays:
        arguments = self._session.get_inputs()
        return [np.zeros(past.shape, np.float32) for past in arguments if past.name.startswith("past")]

    def run(self, inputs: Arrays, state: State) -> Arrays:
        past = state.get(self, self._empty_past)
        outputs: Arrays = self._session.run(None, dict(zip(self._names, [*inputs, *past], strict=True)))
        if not past:
            return outputs
        state[self] = outputs[-len(past) :]
        return outputs[: -len(past)]

    def run_in_chunks(self, frames: NDArray[Any], pool: ThreadPoolExecutor) -> NDArray[Any]:
        count, name = len(frames) - self.graph.context, self._names[0]
        chunks = -(-count // self.graph.chunk)
        workers = min(self.threads, chunks if chunks > 1 else max(count // 8, 1))
        chunks = min(-(-chunks // workers) * workers, count)

        def run_share(worker: int) -> Arrays:
            share = range(worker * chunks // workers, (worker + 1) * chunks // workers)
            spans = ((count * at // chunks, count * (at + 1) // chunks + self.graph.context) for at in share)
            return [self._session.run(None, {name: frames[start:stop]})[0] for start, stop in spans]

        others = pool.map(run_share, range(1, workers))
        return np.concatenate([part for share in (run_share(0), *others) for part in share])


class OnnxNetwork:
    """A model folder's graphs as a `Network`, on the CPU."""

    def __init__(self, folder: StrPath, threads: int | None = None) -> None:
        self.info = read_info(folder := Path(folder))
        threads = threads or default_threads()
        parts = {*self.info.streams, "backend", *(["fusion"] if len(self.info.streams) == 2 else [])}
        if missing := parts - self.info.graphs.keys():
            raise ModelError(f"{folder}: lists no ONNX graphs for its {min(missing)}; export it again")
        self._parts = {
            part: [
                GraphSession(folder / graph_file(part, at), graph, threads) for at, graph in enumerate(graphs)
            ]
            for part, graphs in self.info.graphs.items()
        }
        self._pool = ThreadPoolExecutor(threads, "network")

    def run(self, video: Pixels | None, audio: Floats | None, boundaries: Floats | None = None) -> Outputs:
        return self._finish(self.embed(video, audio), boundaries)

    def run_each(
        self, video: Pixels | None, audio: Floats | None, boundaries: Floats | None = None
    ) -> dict[Literal["video", "audio", "both"], Outputs]:
        """The outputs for each stream alone and for both, at the cost of running each front end once."""
        if self.info.needs_both:
            return {} if video is None or audio is None else {"both": self.run(video, audio, boundaries)}
        if video is None:
            return {} if audio is None else {"audio": self.run(video, audio, boundaries)}
        if audio is None:
            return {"video": self.run(video, audio, boundaries)}
        seen, heard = self._front_ends(video, audio, {})
        both = self._run_part("fusion", [seen, heard], {})[0]
        return {
            "video": self._finish(seen, boundaries),
            "audio": self._finish(heard, boundaries),
            "both": self._finish(both, boundaries),
        }

    def _finish(self, embedded: Floats, boundaries: Floats | None) -> Outputs:
        inputs = [embedded]
        if self.info.word_boundaries:
            inputs.append(
                np.ones(len(inputs[0]), np.float32) if boundaries is None else boundaries.astype(np.float32)
            )
        return Outputs(*self._run_part("backend", inputs, {}))

    def embed(self, video: Pixels | None, audio: Floats | None) -> Floats:
        return self._embed(video, audio, {})

    def start(self) -> State:
        return new_state(self.info)

    def step(self, video: Pixels | None, audio: Floats | None, state: State) -> Outputs:
        return Outputs(*self._run_part("backend", [self._embed(video, audio, state)], state))

    def _embed(self, video: Pixels | None, audio: Floats | None, state: State) -> Floats:
        streams = self._front_ends(video, audio, state)
        return self._run_part("fusion", streams, state)[0] if len(streams) == 2 else streams[0]

    def _front_ends(self, video: Pixels | None, audio: Floats | None, state: State) -> list[Floats]:
        frames = count_frames(self.info, video, audio)
        streams: list[Floats] = []
        if video is not None:
            streams += self._run_part("video", [video], state)
        if audio is not None:
            streams += self._run_part("audio", [whole_frames(self.info, audio, frames)], state)
        return streams

    def _run_part(self, part: Part, arrays: Arrays, state: State) -> Arrays:
        for session in self._parts[part]:
            arrays = (
                [session.run_in_chunks(arrays[0], self._pool)]
                if session.graph.chunk
                else session.run(arrays, state)
            )
        return arrays
