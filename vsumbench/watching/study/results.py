"""What a study found: each method's share of the votes, and a test of each pair."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vsumbench.core.errors import InputError, counted, listed, option
from vsumbench.core.files import PathLike, as_paths
from vsumbench.core.outputs import OutputFile
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.report.video_plots import figure_format
from vsumbench.scoring.significance import Difference, holm, wins_ties_losses
from vsumbench.watching.study.key import NEITHER, Key, read_key
from vsumbench.watching.study.plot import plot_shares
from vsumbench.watching.study.statistics import CrossedMean
from vsumbench.watching.study.votes import Vote, Votes, read_votes

FORMAT, VERSION = "vsumbench-study-results", 1


class Share(NamedTuple):
    share: float
    low: float
    high: float
    chosen: int
    shown: int


@dataclass(frozen=True, eq=False)
class StudyResults(Tabular):
    """What `study_results` returns. It describes the attributes."""

    key: Key = field(repr=False)
    votes: Votes = field(repr=False)
    alpha: float

    @property
    def synthetic(self) -> bool:
        return self.votes.synthetic

    @cached_property
    def shares(self) -> dict[str, Share]:
        shown = {method: [vote for vote in self.votes.counted if method in vote.shown] for method in self.key.methods}
        shares = {method: self._share(votes, method) for method, votes in shown.items() if votes}
        return shares | {NEITHER: self._share(self.votes.counted, None)}

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Difference]:
        found = {}
        for pair in self.key.pairs:
            if votes := [vote for vote in self.votes.counted if set(vote.shown) == set(pair)]:
                found[pair] = self._difference(votes, *pair)
        adjusted = holm(np.array([difference.p for difference in found.values()]))
        return {pair: replace(found[pair], p_holm=float(p)) for pair, p in zip(found, adjusted, strict=True)}

    def beats(self, method: str) -> list[str]:
        """The methods that raters chose significantly less often than this one."""
        significant = [(pair, found) for pair, found in self.pairs.items() if found.p_holm <= self.alpha]
        ordered = [pair if found.mean > 0 else pair[::-1] for pair, found in significant]
        return [loser for winner, loser in ordered if winner == method]

    def plot(self, path: PathLike, *, replace: bool = False) -> None:
        """Draw the shares as bars, in a .pdf, .svg or .png file."""
        format = figure_format(path)
        footer = f"{self.key.question} Lines are {self._intervals}."
        with OutputFile(Path(path), "study", replace).writing() as partial:
            plot_shares(partial, format, self.shares, self.title, footer)

    def _share(self, votes: Sequence[Vote], method: str | None) -> Share:
        mean = _mean(votes, lambda vote: vote.chosen == method)
        return Share(mean.mean, *mean.interval(0, 1, self.alpha), int(mean.values.sum()), len(votes))

    def _difference(self, votes: Sequence[Vote], first: str, second: str) -> Difference:
        mean = _mean(votes, lambda vote: (vote.chosen == first) - (vote.chosen == second))
        p = mean.p_value()
        return Difference(mean.mean, *mean.interval(-1, 1, self.alpha), *wins_ties_losses(mean.values), p, p)

    @property
    def sizes(self) -> dict[str, int]:
        votes = self.votes.counted
        return {"rater": len({v.rater for v in votes}), "video": len({v.video for v in votes}), "vote": len(votes)}

    @property
    def title(self) -> str:
        sizes = ", ".join(counted(count, noun) for noun, count in self.sizes.items())
        return f"User study{' (SYNTHETIC votes, made by a script)' if self.synthetic else ''}: {sizes}"

    def tables(self) -> Sequence[Table]:
        def share_row(name: str, found: Share) -> Row:
            cell = Cell(found.share, found.low, found.high, share=True)
            counts = {"chosen": found.chosen, "shown": found.shown}
            return {"method": name, "share": cell, **counts, "beats": ", ".join(self.beats(name))}

        def pair_row(pair: tuple[str, str], found: Difference) -> Row:
            return {
                "pair": " vs ".join(pair),
                "difference": Cell(found.mean, found.low, found.high, share=True, kind="difference"),
                "votes": f"{found.wins}/{found.ties}/{found.losses}",
                "p": Cell(found.p, kind="p"),
                "p_holm": Cell(found.p_holm, best=found.p_holm <= self.alpha, kind="p"),
            }

        *methods, neither = (share_row(*item) for item in self.shares.items())
        shares = Table(
            {"method": "Method", "share": "Share", "chosen": "Chosen", "shown": "Shown", "beats": "Beats"},
            [methods, [neither]],
            self.title,
            [
                f"Raters saw two summaries of a video, and were asked: {self.key.question}",
                "A method's share is of the comparisons in which it was shown.",
                *self._caveats(),
            ],
            notes=self._notes(),
        )
        pairs = Table(
            {"pair": "Pair", "difference": "Difference", "votes": "First/neither/second", "p": "p", "p_holm": "Holm p"},
            [[pair_row(*item) for item in self.pairs.items()]],
            "SYNTHETIC votes" if self.synthetic else "",
            [
                "The first method's share minus the second's, where the two met. Tests are two-sided, take both raters "
                f"and videos as samples, and are Holm-corrected across the pairs, at level {self.alpha:g}."
            ],
        )
        return [replace(table, interval_caption=f"Brackets hold {self._intervals}.") for table in (shares, pairs)]

    @property
    def _intervals(self) -> str:
        return f"{100 * (1 - self.alpha):g}% intervals over raters and videos"

    def _caveats(self) -> list[str]:
        found = []
        if self.votes.partial:
            found.append(f"{counted(len(self.votes.partial), 'rater')} did not finish; the votes given are counted.")
        if unwatched := sum(self.votes.unwatched.values()):
            found.append(f"For {counted(unwatched, 'vote')}, the rater had not played both summaries.")
        needed = math.ceil(math.log2(2 * len(self.pairs) / self.alpha))  # the smallest p of n flips is 2 / 2^n
        if min(self.sizes["rater"], self.sizes["video"]) < needed:
            found.append(f"No difference can reach significance with fewer than {needed} raters and {needed} videos.")
        return found

    def _notes(self) -> list[str]:
        votes, trials = self.votes, len(self.key.pairs) * len(self.key.videos)
        notes = [f"Left out: {name} {why}" for name, why in votes.left_out.items()]
        notes += [f"{name} is partial: it has {count} of {trials} votes." for name, count in votes.partial.items()]
        if votes.unwatched:
            files = listed((f"{name} ({count})" for name, count in votes.unwatched.items()), len(votes.unwatched))
            notes.append(f"Votes given without playing both summaries: {files}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "synthetic": self.synthetic,
            "question": self.key.question,
            "alpha": self.alpha,
            **{f"{noun}s": count for noun, count in self.sizes.items()},
            "shares": {name: found._asdict() for name, found in self.shares.items()},
            "pairs": [
                {"first": first, "second": second, **asdict(found), "significant": found.p_holm <= self.alpha}
                for (first, second), found in self.pairs.items()
            ],
            "left_out": self.votes.left_out,
            "partial": self.votes.partial,
            "unwatched": self.votes.unwatched,
        }


def _mean(votes: Sequence[Vote], value: Callable[[Vote], float]) -> CrossedMean:
    return CrossedMean(list(map(value, votes)), [vote.rater for vote in votes], [vote.video for vote in votes])


def study_results(study: PathLike, votes: PathLike | Sequence[PathLike], *, alpha: float = 0.05) -> StudyResults:
    """Count a user study's votes, and test which methods raters prefer.

    Args:
        study: The folder that `new_study` wrote, or its key.
        votes: Files that raters saved, or folders of them. A rater who sent several counts once. Files of another
            study and damaged files are left out, and `all_notes()` names them.
        alpha: The level of the tests. Intervals cover 1 - alpha.

    Returns:
        The results, which are saved and rendered like a `Table`. `shares` maps each method and `"neither"` to its
            `share`, `low`, `high`, `chosen` and `shown`. `pairs` maps two methods to their difference and its test, and
            `beats(method)` lists the methods that were chosen significantly less often. `plot(path)` draws the shares.

    Example:
        ```python
        # Needs a study, and its raters' files
        results = vb.study_results("study", "votes")
        print(results.to_latex())
        ```
    """
    if not 0 < alpha <= 0.5:
        raise InputError(f"{option('alpha')} must be above 0 and at most 0.5; found {alpha}.")
    key = read_key(study)
    return StudyResults(key, read_votes(key, as_paths(votes)), alpha)
