"""The model of who speaks: what lips and voices count for, and a hidden Markov model of turns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lipread.activity.synchrony import BUNDLED, Match
from lipread.arrays import Floats

Weights = NDArray[np.float64]

# The log-odds that lips speak count up to this size, as the network is overconfident beyond it.
_MAX_SPEAKING = 2.0
# After a pause of this length, a change of speaker is as likely as after a sentence.
FULL_PAUSE_S = 1.0


@dataclass(frozen=True)
class SpeakerOptions:
    """How lips and voices say who speaks. Weights are in nats for each second of voice, and costs in nats."""

    # A folder that `lipread export` wrote from a run of the `synchrony` recipe.
    model: Path = BUNDLED
    # Well over half a second, since a recording that is that far out may be moved again in editing.
    max_lag_s: float = 0.8
    # The scale of the lags that are to be expected, and how long one lasts. It changes where clips join.
    usual_lag_s: float = 0.1
    lag_duration_s: float = 60.0
    # The evidence for each standard deviation by which a lag's score passes `min_synchrony`.
    synchrony_weight: float = 5.0
    min_synchrony: float = 0.32
    # The evidence for each unit of the log-odds that the lips speak, whatever is heard.
    speaking_weight: float = 1.5
    # The prior probability that a face speaks to some other sound, as in a dub.
    dubbed_share: float = 0.3
    # The same before a model reads both streams at once, where a wrong pairing blends two sentences.
    fused_dubbed_share: float = 0.7
    # The evidence for each unit by which the cosine of two voices passes `min_voice_cosine`.
    voice_weight: float = 40.0
    min_voice_cosine: float = 0.88
    # The cost of one more speaker, and of joining two face numbers, or two voices, as one person.
    speaker_cost: float = 11.0
    joining_cost: float = 3.0
    # The cost of a change of speaker in running speech, and after a sentence or a pause.
    turn_cost: float = 6.0
    pause_turn_cost: float = 1.5


def lag_prior(frame_rate: int, dubbed_share: float, options: SpeakerOptions) -> Weights:
    """The probability of each lag, and last of a dubbed sound, which no lag brings into step."""
    most = round(options.max_lag_s * frame_rate)
    cauchy = 1 / (1 + (np.arange(-most, most + 1) / frame_rate / options.usual_lag_s) ** 2)
    return np.append((1 - dubbed_share) * cauchy / cauchy.sum(), dubbed_share)


def lip_evidence(match: Match, frame_rate: int, options: SpeakerOptions) -> Floats:
    """[frames, lags + 1]: the log-odds that a face speaks and does not listen, at each lag and in a dub."""
    speaking = options.speaking_weight * match.speaking.clip(-_MAX_SPEAKING, _MAX_SPEAKING)
    in_step = speaking + options.synchrony_weight * (match.scores - options.min_synchrony) * match.in_view
    dubbed = speaking[:, speaking.shape[1] // 2]
    return np.asarray(np.column_stack([in_step, dubbed]) / frame_rate, np.float32)


def turn_odds(pauses_s: Weights, options: SpeakerOptions) -> Weights:
    """The odds of a given other speaker after pauses of these lengths."""
    costs = np.interp(pauses_s, [0, FULL_PAUSE_S], [options.turn_cost, options.pause_turn_cost])
    return np.asarray(np.exp(-costs))


def follow_faces(
    evidence: NDArray[np.floating], turns: Weights, jumps: Weights, prior: Weights, first_lags: Weights
) -> tuple[Weights, Weights, Weights]:
    """Each face by its lips alone, from `lip_evidence` as [steps, faces, lags + 1].

    Gives the log-odds that the voice is its own, its likeliest lag, and the earlier belief about that.
    """
    states = np.stack([np.zeros(evidence.shape), evidence.astype(np.float64)], 2)
    posterior, before = forward_backward(states, turns, jumps, prior, first_lags)
    own, other = posterior[..., 1, :-1].sum(-1), posterior[..., 0, :].sum(-1) + posterior[..., 1, -1]
    return np.log(own / other), posterior[..., :-1].sum(2).argmax(-1), before


def forward_backward(
    evidence: Weights, turns: Weights, jumps: Weights, lag_prior: Weights, first_lags: Weights
) -> tuple[Weights, Weights]:
    """The posterior of [steps, ..., speakers, lags], and what was believed of the lag before each step.

    `evidence` holds log-likelihoods of the posterior's shape. `turns` and `jumps` are the odds, as each
    step begins, of a given other speaker and of a lag drawn afresh from `lag_prior`.
    """
    states = (-2, -1)
    # The floor keeps every state within reach, however long a step is.
    likelihoods = np.exp((evidence - evidence.max(states, keepdims=True)).clip(-100))
    posterior, before = np.empty_like(likelihoods), np.empty_like(likelihoods[..., 0, :])
    belief = np.broadcast_to(first_lags[..., None, :], evidence.shape[1:])
    for step, likelihood in enumerate(likelihoods):
        before[step] = lags = belief.sum(-2)
        belief = belief + turns[step] * lags[..., None, :]
        belief = (belief + jumps[step] * belief.sum(-1, keepdims=True) * lag_prior) * likelihood
        posterior[step] = belief = belief / belief.sum(states, keepdims=True)
    later = np.ones(evidence.shape[1:])
    for step in range(len(evidence) - 1, 0, -1):
        later = later * likelihoods[step]
        later = later + jumps[step] * (later @ lag_prior)[..., None]
        later = later + turns[step] * later.sum(-2, keepdims=True)
        posterior[step - 1] *= (later := later / later.sum(states, keepdims=True))
    return posterior / posterior.sum(states, keepdims=True), before / before.sum(-1, keepdims=True)
