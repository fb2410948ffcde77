"""The proof for linear mixed models: branch and bound over the covariances.

A box is first *open*: any model may do well in it. Once it is small enough, a linear search at each
corner lists the few whose bounds reach the ranking. The box and its halves then follow only these,
until each is shown to miss the ranking there, or to do no better than its own fit. Where a model
does better than its fit, it is fitted again from there. So every score is a global maximum.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterator

import numpy as np

from combopt.array_types import Floats
from combopt.selection.design.groups import Groups
from combopt.selection.models.mixed.basin import Basin, basin_of
from combopt.selection.models.mixed.boxes import Box, Boxes, Corners
from combopt.selection.models.mixed.corner import CornerRegression
from combopt.selection.models.mixed.dropping_tree import DroppingTree
from combopt.selection.models.mixed.fits import Fits
from combopt.selection.models.mixed.likelihood import MixedFit
from combopt.selection.models.mixed.linear import LinearLikelihood
from combopt.selection.models.mixed.tree import SteppedTree, cutoffs, offer
from combopt.selection.models.space import Tree
from combopt.selection.scores.constraints import FREE, Model
from combopt.selection.scores.ranking import (
    Ranking,
    assign,
    copy_of,
    new_ranking,
    ranked_models,
)
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.watchdog import FitAbandoned

_LISTING_SLACK = 3.0
"""An open box is searched once the best model's bound there is within this of its score."""
_FITTING_SLACK = 0.3
"""A model that a bound this tight cannot rule out is fitted."""
_MOST_BOXES = 10_000
"""A correlated pair needs ever more as its variances outgrow the residual's. Past this many, which
take a second or two, the dropping tree takes over."""
_WIDEST_IN_BASIN = 1.4
_STEP_WORK, _SLICE_WORK = 2e5, 5e6


class _Rivals:
    """The models that some box has listed, by number."""

    def __init__(self, fits: Fits, scorer: Scorer) -> None:
        self._fits, self._scorer = fits, scorer
        self._numbers: dict[bytes, int] = {}
        self.models: list[Model] = []
        self.sizes: list[int] = []
        self.penalties: list[float] = []
        self.fits: dict[int, MixedFit] = {}
        self.basins: dict[int, Basin | None] = {}

    def number(self, model: Model) -> int:
        if (key := model.tobytes()) not in self._numbers:
            scoring, size = self._scorer.scoring, int(self._scorer.rules.sizes @ model)
            rank = self._fits.rank_of(model)
            self._numbers[key] = len(self.models)
            self.models.append(model.copy())
            self.sizes.append(size)
            self.penalties.append(float(scoring.by_rank[rank] + scoring.by_size[size]))
        return self._numbers[key]


class BoxTree(SteppedTree):
    """Scores can fall until the end, so only then does `scorer` get any."""

    def __init__(
        self, fits: Fits, groups: Groups, scorer: Scorer, scorer_for: Callable[[Ranking], Scorer]
    ) -> None:
        super().__init__(fits, scorer)
        assert isinstance(fits.likelihood, LinearLikelihood)
        self._likelihood, self._tolerance = fits.likelihood, scorer.ranking.resolution
        self._regression = CornerRegression(fits.likelihood, groups, scorer.rules)
        self._boxes = Boxes(fits.likelihood, self._regression.sums)
        self._own = scorer_for(copy_of(scorer.ranking))
        self._rivals = _Rivals(fits, scorer)
        places = 4 * min(scorer.ranking.scores.size, 2500) + 200
        listing = new_ranking(1, places, len(groups.members), self._tolerance)
        self._lister = self._regression.new_tree(scorer.scoring, listing._replace(ceiling=0.0))
        self._steps: Iterator[None] = iter(())

    def begin(self, subtree: Model, survival: float = 1.0) -> None:
        self._subtree, self._is_sample = subtree.copy(), survival < 1
        self._steps = self._prove()

    def frontier(self) -> list[Model]:
        return [self._subtree.copy()]

    def _step(self) -> bool:
        if self._is_sample:  # which cannot be drawn, so it uses up its allowance and finds no work
            self.effort["spent"] += 1e15
            return False
        try:
            return next(self._steps, False) is None
        except FitAbandoned:
            self._steps = self._prove()
            raise

    def _prove(self) -> Iterator[None]:
        yield from self._seed()
        only = None if (self._subtree == FREE).any() else [self._rivals.number(self._subtree)]
        stack: list[tuple[Box, list[int] | None]] = [(box, only) for box in self._boxes.whole()]
        for count in itertools.count():
            if not stack or self._best is None:
                break
            if self._boxes.is_pair and (count > _MOST_BOXES or self._fits.has_assumed_peaks):
                yield from self._drop_terms()
                return
            box, rivals = stack.pop()
            corners = self._boxes.corners(box)
            if rivals is None:
                rivals = yield from self._list(corners)
            if rivals:
                rivals = self._sift(box, corners, rivals)
            if rivals != []:
                stack += [(half, rivals) for half in self._boxes.halves(box)]
            cost = self._regression.cost + self._likelihood.structure.factor_cost
            self.effort["spent"] += _STEP_WORK + len(corners.grams) * cost
            yield
        offer(self.scorer, ranked_models(self._own.ranking))
        self._fits.is_proven_by_boxes |= bool((self._subtree == FREE).all())

    def _drop_terms(self) -> Iterator[None]:
        self._fits.has_assumed_peaks = True
        tree = DroppingTree(self._fits, self.scorer)
        tree.begin(self._subtree)
        yield from self._search(tree)
        self.effort["models"] += tree.effort["models"]

    def _search(self, tree: Tree) -> Iterator[None]:
        before = tree.effort["spent"]
        while not tree.advance(_SLICE_WORK):
            self._likelihood.stop_rule()
            self.effort["spent"] += tree.effort["spent"] - before
            before = tree.effort["spent"]
            yield

    def _seed(self) -> Iterator[None]:
        """Fit the models that are best at the full model's covariance.

        If they do not fill the ranking, then they are all the models that there are.
        """
        likelihood, scoring, fits = self._likelihood, self.scorer.scoring, self._fits
        everything = fits.columns_of((self._subtree > 0).view(np.uint8))
        self._near = likelihood.fit_from(everything, 1.5 * likelihood.structure.is_variance)
        root = likelihood.structure.root(self._near.point)
        gram, _, factor = likelihood.whiten(self._regression.sums, root)
        tree = self._regression.new_tree(scoring, copy_of(self.scorer.ranking))
        self._regression.begin(tree, self._subtree, gram, factor.log_determinant, scoring.by_rank)
        try:
            yield from self._search(tree)
        finally:  # if time is up, these are the models to show
            fits.promising = ranked_models(tree.scorer.ranking)
        self._rank_anew()
        for model in fits.promising:
            self._fit(self._rivals.number(model), None)
            yield

    def _rank_anew(self) -> None:
        assign(self._own.ranking, self.scorer.ranking)
        self._rank(list(self._rivals.fits))

    def _rank(self, rivals: list[int]) -> None:
        ranking = self._own.ranking
        if rivals:
            offer(self._own, np.array([self._rivals.models[rival] for rival in rivals]))
        limits = cutoffs(ranking, len(self.scorer.scoring.by_size))
        highest = ranking.scores.max(initial=-np.inf, where=ranking.scores < np.inf)
        self._cutoffs = np.where(limits < np.inf, limits, highest + self._tolerance)
        self._lowest_cutoff_gap = float((self.scorer.scoring.by_size - self._cutoffs).min())
        leader = ranking.models[ranking.scores[:, 0].argmin(), 0]
        self._best = self._rivals.number(leader) if self._cutoffs.max() > -np.inf else None
        self._best_score = min(float(ranking.scores.min()), ranking.ceiling)

    def _fit(self, rival: int, covariance: Floats | None) -> None:
        """With a covariance, start there, so that the fit is no worse than that."""
        likelihood, model = self._likelihood, self._rivals.models[rival]
        wanted, earlier = self._fits.columns_of(model), self._rivals.fits.get(rival)
        if covariance is None:
            fit = likelihood.fit_near(wanted, self._near)
        else:
            fit = likelihood.fit_from(wanted, likelihood.structure.point_of(covariance))
        self.effort["spent"] += likelihood.fit_cost
        self.effort["models"] += 1
        self._rivals.fits[rival] = fit
        self._rivals.basins.pop(rival, None)
        self._fits.record(model.tobytes(), fit)
        if earlier is None:
            self._rank([rival])
        else:
            self._fits.failures[0] += not fit.converged
            self._rank_anew()

    def _list(self, corners: Corners) -> Generator[None, None, list[int] | None]:
        """Returns the models that may reach the ranking in an open box, or None if too many may."""
        rivals, scoring, best = self._rivals, self.scorer.scoring, self._best or 0
        grams, logarithms = corners.grams[:-1], corners.log_determinants[:-1]
        of_best, of_full = self._regression.deviances(
            grams, logarithms, rivals.models[best][None]
        ).T
        could_hold = of_full + scoring.by_rank[0] + self._lowest_cutoff_gap <= 0
        if not could_hold.any():
            return []
        if not of_best.min() + rivals.penalties[best] > self._best_score - _LISTING_SLACK:
            return None
        lister, listed = self._lister, set[int]()
        np.subtract(scoring.by_size, self._cutoffs, out=lister.scorer.scoring.by_size)
        for at in could_hold.nonzero()[0]:
            self._regression.begin(
                lister, self._subtree, grams[at], logarithms[at], scoring.by_rank
            )
            yield from self._search(lister)
            if lister.scorer.ranking.scores[0, -1] < np.inf:
                return None
            if lister.scorer.ranking.scores[0, 0] < np.inf:
                listed.update(map(rivals.number, ranked_models(lister.scorer.ranking)))
        return sorted(listed)

    def _sift(self, box: Box, corners: Corners, listed: list[int]) -> list[int]:
        """The listed models that the box cannot settle."""
        rivals = self._rivals
        models = np.array([rivals.models[rival] for rival in listed])
        deviances = self._regression.deviances(corners.grams, corners.log_determinants, models)
        bounds, exact = deviances[:-1, :-1].min(axis=0).tolist(), deviances[-1].tolist()
        left = []
        for rival, bound, value in zip(listed, bounds, exact, strict=False):
            limit = self._cutoffs[rivals.sizes[rival]] - rivals.penalties[rival]
            if bound > limit:
                continue
            value, fit = value if value > -math.inf else math.inf, rivals.fits.get(rival)
            is_needed = fit is None and (value < limit or value - bound < _FITTING_SLACK)
            is_beaten = fit and fit.converged and value < fit.deviance - 10 * self._tolerance
            if is_needed or is_beaten:
                self._fit(rival, corners.covariances[-1])
            fit = rivals.fits.get(rival)
            if fit is None or (fit.converged and bound < fit.deviance - self._tolerance):
                left.append(rival)
        if not left or max(self._boxes.widths(box)) > _WIDEST_IN_BASIN:
            return left
        inside = self._in_basins(left, corners.covariances[:-1])
        return [rival for rival in left if rival not in inside]

    def _in_basins(self, listed: list[int], covariances: Floats) -> set[int]:
        """The models whose basins hold all these covariances."""
        fits, basins, noise = self._rivals.fits, self._rivals.basins, self._boxes.least_noise
        for rival in listed:
            if rival in fits and rival not in basins:
                basins[rival] = basin_of(self._likelihood, fits[rival], noise, self._tolerance)
        known = {rival: basin for rival in listed if (basin := basins.get(rival)) is not None}
        if not known:
            return set()
        centres, whitenings = np.array(list(known.values())).transpose(1, 0, 2, 3)[:, :, None]
        changes = whitenings @ (covariances - centres) @ whitenings.transpose(0, 1, 3, 2)
        norms = abs(changes).sum(axis=3).max(axis=(1, 2))  # Gershgorin's bound
        return {rival for rival, norm in zip(known, norms.tolist(), strict=True) if norm <= 1}
