"""Who speaks and how late the sound is, inferred together by a hidden Markov model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipread.activity.synchrony import BUNDLED, Match
from lipread.arrays import Floats

Weights = NDArray[np.float64]


@dataclass(frozen=True)
class SpeakerOptions:
    """Evidence is in nats for each second of voice, and costs are in nats. They suit the bundled model."""

    # A folder that `lipread export` wrote from a run of the `synchrony` recipe.
    model: Path = BUNDLED
    # Well over half a second, since a recording that is that far out may be moved again in editing.
    max_lag_s: float = 0.8
    # The prior probabilities that the sound is within a frame of the picture, and that it is dubbed.
    in_step_share: float = 0.5
    dubbed_share: float = 0.25
    # How long a lag is expected to last. Only at the join of two clips does it change.
    lag_duration_s: float = 600.0
    # Scores are averaged over `span_s` and multiplied by `sharpness`, to give the odds of each lag.
    span_s: float = 0.24
    sharpness: float = 3.0
    # The evidence for each unit of a lag's score, once it is set against the other lags'.
    synchrony_weight: float = 7.0
    # The evidence for each unit by which the cosine passes `min_cosine`. It shows up a well-timed dub.
    cosine_weight: float = 10.0
    min_cosine: float = 0.435
    # The evidence for each unit by which the log-odds that the lips speak pass `min_speaking`.
    speaking_weight: float = 2.0
    min_speaking: float = -0.5
    max_speaking: float = 2.0
    # The same for the lips' motion, as a share of the crop's contrast.
    motion_weight: float = 75.0
    min_motion: float = 0.04
    max_motion: float = 0.1
    # A second face seems to talk too when those two come to about this much, averaged over `rival_span_s`.
    rival_evidence: float = 0.5
    rival_span_s: float = 2.0
    # The evidence against a face that is out of view, which lets a turn outlast a brief loss of it.
    out_of_view: float = 0.5
    # The cost of a change of speaker in running speech, in a pause, and after a sentence.
    turn_cost: float = 8.0
    pause_turn_cost: float = 6.0
    sentence_turn_cost: float = 1.5
    # Before there are words, who speaks is decided this often. A pause counts in full from this length.
    step_s: float = 0.2


def lag_prior(max_lag: int, options: SpeakerOptions) -> Weights:
    """Over every lag, and last for a dubbed sound, which no lag brings into step."""
    near = (2.0 - np.abs(np.arange(-max_lag, max_lag + 1))).clip(0) ** 2
    elsewhere = (1 - options.in_step_share - options.dubbed_share) / len(near)
    return np.append(options.in_step_share * near / near.sum() + elsewhere, options.dubbed_share)


def speaker_evidence(match: Match, frame_rate: int, options: SpeakerOptions) -> Floats:
    """[frames, lags + 1]: the log-odds, given a voice, that this face speaks and not someone off screen."""
    spans = _averaged(match.scores, round(options.span_s * frame_rate / 2))
    # Clear lips and sound match some lag well by chance, so more is asked of them.
    chance = np.log(np.exp(options.sharpness * spans).mean(1, keepdims=True)) / options.sharpness
    synchrony = options.synchrony_weight * (spans - chance)
    synchrony += options.cosine_weight * (match.cosines - options.min_cosine)
    speaking = options.speaking_weight * (
        match.speaking.clip(max=options.max_speaking) - options.min_speaking
    )
    motion = options.motion_weight * (match.motion.clip(max=options.max_motion) - options.min_motion)
    activity = np.where(match.in_view, speaking + motion, -options.out_of_view)
    dubbed = activity[:, activity.shape[1] // 2]
    return np.asarray(
        np.column_stack([activity + synchrony * match.in_view, dubbed]) / frame_rate, np.float32
    )


def level_rivals(evidence: Weights, frame_rate: int, options: SpeakerOptions) -> Weights:
    """Where two faces both seem to talk, take away the livelier one's lead, so that synchrony decides.

    Otherwise lively lips that match nothing pass for a dub, and take the words from a dimmer speaker.
    `evidence` is [frames, speakers, lags + 1], of which the last, for a dub, is from the lips alone.
    """
    activity = _averaged(evidence[..., -1], round(options.rival_span_s * frame_rate / 2)).clip(0)
    rival = np.sort(activity)[:, -2:-1]
    lead = (activity - rival).clip(0) * (1 - np.exp(-rival * frame_rate / options.rival_evidence))
    return np.asarray(evidence - lead[..., None])


def forward_backward(
    evidence: Weights, turns: Weights, jumps: Weights, lag_prior: Weights, first_lags: Weights
) -> tuple[Weights, Weights]:
    """The posterior of [steps, speakers, lags], and what was believed of the lag before each step.

    `evidence` holds log-likelihoods of the posterior's shape. `turns` and `jumps` are the odds, as each
    step begins, of a given other speaker and of a lag drawn afresh from `lag_prior`.
    """
    # The floor keeps every state within reach, however long a step is.
    likelihoods = np.exp((evidence - evidence.max((1, 2), keepdims=True)).clip(-100))
    posterior = np.empty_like(likelihoods)
    before = np.empty((len(evidence), len(lag_prior)))
    belief = np.broadcast_to(first_lags, evidence.shape[1:])
    for step, likelihood in enumerate(likelihoods):
        before[step] = lags = belief.sum(0)
        belief = belief + turns[step] * lags
        belief = (belief + jumps[step] * belief.sum(1, keepdims=True) * lag_prior) * likelihood
        posterior[step] = belief = belief / belief.sum()
    later = np.ones(evidence.shape[1:])
    for step in range(len(evidence) - 1, 0, -1):
        later = later * likelihoods[step]
        later = later + jumps[step] * (later @ lag_prior)[:, None]
        later = later + turns[step] * later.sum(0)
        posterior[step - 1] *= (later := later / later.sum())
    return posterior / posterior.sum((1, 2), keepdims=True), before / before.sum(1, keepdims=True)


def _averaged(rows: NDArray[np.floating], reach: int) -> Weights:
    return np.asarray(sliding_window_view(np.pad(rows, ((reach, reach), (0, 0))), 2 * reach + 1, 0).mean(-1))
