"""Slow, obvious scoring on frames, sharing no code with the package."""

import itertools
import math

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score


def frames_of(scores, video):
    return np.array(
        [scores[sum(pick <= frame for pick in video.picks.tolist()) - 1] for frame in range(video.n_frames)]
    )


def best_subset(values, weights, capacity):
    """By brute force. Of equals, the one that avoids the latest items."""
    subsets = (choice[::-1] for choice in itertools.product((False, True), repeat=len(values)))
    fitting = (s for s in subsets if sum(itertools.compress(weights, s)) <= capacity)
    return list(max(fitting, key=lambda s: sum(itertools.compress(values, s))))


def summary(frames, shots, value=np.mean, budget=0.15):
    best = {0: (0.0, ())}
    capacity = int(budget * len(frames))
    for first, last in shots.tolist():
        worth, weight = value(frames[first : last + 1]), last - first + 1
        for used, (total, taken) in list(best.items()):
            if worth > 0 and used + weight <= capacity and total + worth > best.get(used + weight, (0,))[0]:
                best[used + weight] = (total + worth, (*taken, (first, last)))
    mask = np.zeros(len(frames), bool)
    for first, last in max(best.values())[1]:
        mask[first : last + 1] = True
    return mask


def f_scores(mask, users):
    """(precision, recall, F) for each annotator."""
    rows = []
    for user in users:
        precision, recall = (mask & user).sum() / mask.sum(), (mask & user).sum() / user.sum()
        rows.append((precision, recall, 2 * precision * recall / (precision + recall) if precision else 0))
    return np.array(rows)


def correlations(frames, rows):
    def each(correlate):
        return np.mean([correlate(frames, row)[0] if np.ptp(row) and np.ptp(frames) else 0 for row in rows])

    return each(stats.kendalltau), each(stats.spearmanr)


def on_summe(videos_and_frames):
    """The means of F (against the closest annotator), tau and rho (against the share of annotators)."""
    rows = []
    for video, frames in videos_and_frames:
        f1 = f_scores(summary(frames, video.shots), video.user_summary)[:, 2].max()
        rows.append((f1, *correlations(frames, [frames_of(video.gtscore, video)])))
    return tuple(np.mean(rows, axis=0))


def highlight_precision(frames, reference, frames_per_clip, share):
    def clips(values):
        return [round(np.mean(values[i : i + frames_per_clip]), 9) for i in range(0, len(values), frames_per_clip)]

    truth = clips(reference)
    top = sorted(range(len(truth)), key=lambda i: (-truth[i], i))[: math.floor(share * len(truth))]
    return average_precision_score([i in top for i in range(len(truth))], clips(frames)) if top else None
