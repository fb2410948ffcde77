"""Scores that every model of a problem is known to reach, from fits in plain NumPy.

Each score is that of actual coefficients, so it bounds the model's least score from above whether
or not the fit converged. All models are fitted at once, along the first axis of every array. A
*loss* is minus the log-likelihood.
"""

import itertools
import math

import numpy as np
from enumeration import columns_of, is_admissible, penalty
from likelihoods import binomial_rows
from scipy import optimize, special

POISSON_THETA = 1e30
ROWS_FOR_EACH_COEFFICIENT = 10  # what a completely separating model needs, of the rarer outcome


def in_typical_units(columns):
    sizes = [np.median(abs(column[column != 0])) if column.any() else 1 for column in columns.T]
    return columns / 2 ** np.round(np.log2(sizes))


def bases_of(matrices):
    """Independent columns with each matrix's span, then zeros, by fully pivoted elimination.

    Unlike an orthogonal basis, this keeps the digits of small entries beside a fill value.
    """
    left, each, basis = matrices.copy(), np.arange(len(matrices)), []
    for _ in range(matrices.shape[2]):
        rows, columns = np.divmod(abs(left).reshape(len(left), -1).argmax(axis=1), left.shape[2])
        pivots = left[each, rows, columns]
        if not (independent := abs(pivots) > 1e-11).any():
            break
        basis.append(left[each, :, columns] / np.where(independent, pivots, np.inf)[:, None])
        left -= basis[-1][:, :, None] * left[each, rows][:, None, :]
        left[each, :, columns] = 0
    return np.stack(basis, axis=2)


def apply(matrices, vectors):
    return (matrices @ vectors[..., None])[..., 0]


def solve(hessians, gradients):
    """Newton's steps, whatever the scale of each coefficient."""
    scales = np.sqrt(np.einsum("mii->mi", hessians))
    scales = np.where(scales > 1e-150, scales, np.inf)
    scaled = hessians / scales[:, :, None] / scales[:, None, :] + 1e-14 * np.eye(scales.shape[1])
    return np.linalg.solve(np.nan_to_num(scaled), (gradients / scales)[..., None])[..., 0] / scales


def newton(derivatives, beta, settled):
    """Descend from `beta`. `derivatives(models, beta)` gives their loss, gradient and Hessian."""
    beta, models = beta.copy(), np.arange(len(beta))
    loss, gradient, hessian = derivatives(models, beta)
    length = np.ones(len(beta))
    for _ in range(300):
        step = solve(hessian[models], gradient[models])
        moving = (step * gradient[models]).sum(axis=1) > settled
        moving &= (abs(step) * length[models, None] > 1e-13 * abs(beta[models])).any(axis=1)
        models, step = models[moving], step[moving]
        if not len(models):
            break
        trial = beta[models] - length[models, None] * step
        results = derivatives(models, trial)
        # A step that changes the loss by less than its rounding still frees a fill value's row.
        good = results[0] <= loss[models] * (1 + 1e-14)
        for whole, part in zip((beta, loss, gradient, hessian), (trial, *results), strict=True):
            whole[models[good]] = part[good]
        length[models] = np.minimum(length[models] * np.where(good, 4, 0.125), 1)
    return loss, beta


def stirling_error(x):
    direct = special.gammaln(x + 1) - (x + 0.5) * np.log(x) + x - math.log(2 * math.pi) / 2
    return np.where(x < 1e3, direct, 1 / (12 * x))


def count_rows(y, theta, eta):
    """The negative binomial's loss above the saturated model's, without cancellation."""
    mean, less = np.exp(eta), np.minimum(y, theta)
    excess = np.where(y < theta, 1, -1) * (eta - np.log(y))
    loss = (y + theta) * np.log1p(less / (y + theta) * np.expm1(excess)) - less * excess
    loss = np.where(y > 0, loss, theta * np.log1p(mean / theta))
    damping = theta / (mean + theta)
    return loss, (mean - y) * damping, mean * damping * (y + theta) / (mean + theta)


def saturated_count_loss(y, theta):
    errors = stirling_error(y) + stirling_error(theta) - stirling_error(y + theta)
    return np.where(y > 0, np.log(2 * math.pi * y * (1 + y / theta)) / 2 + errors, 0)


def log_choose(total, part):
    rest = total - part
    errors = stirling_error(total) - stirling_error(part) - stirling_error(rest)
    return np.where(part * rest > 0, errors - np.log(2 * math.pi * part * rest / total) / 2, 0)


class Oracle:
    """The models of a problem, with `deviances`: the −2 ln L that each is known to reach."""

    def __init__(self, problem):
        self.family, self.link, self.terms = problem.family, problem.link, problem.terms
        frame, self.columns = problem.frame, problem.columns
        self.y, self.n = self.columns["y"], len(frame)
        self.weights = self.columns.get("weights", np.ones(self.n)) * 1.0
        self.offset = self.columns.get("offset", np.zeros(self.n))
        self.models = [
            frozenset(model)
            for size in range(len(self.terms) + 1)
            for model in itertools.combinations(self.terms, size)
            if is_admissible(set(model), self.terms)
        ]
        blocks = {None: np.ones((self.n, 1))}
        blocks |= {term: in_typical_units(columns_of(frame, term)) for term in self.terms}
        owners = [term for term, block in blocks.items() for _ in block.T]
        held = [[term is None or term in model for term in owners] for model in self.models]
        self.matrices = np.hstack(list(blocks.values())) * np.array(held)[:, None, :]
        self.bases = bases_of(self.matrices)
        self.ranks = self.bases.any(axis=1).sum(axis=1)
        # A fill value's row hides the others' gain until its curvature has fallen by its square.
        self.settled = 1e-6 / abs(self.matrices).max() ** 2
        with np.errstate(all="ignore"):
            self.deviances = 2 * getattr(self, self.family)()

    def minimise(self, rows, beta, of=None):
        """`rows(eta, fits)` gives each row's loss and its derivatives. Fit i is of model of[i]."""
        bases = self.bases if of is None else self.bases[of]

        def derivatives(fits, beta):
            x = bases[fits]
            loss, slope, bend = rows(apply(x, beta) + self.offset, fits)
            turned = x.transpose(0, 2, 1)
            hessian = (turned * (self.weights * bend)[:, None]) @ x
            return loss @ self.weights, apply(turned, self.weights * slope), hessian

        return newton(derivatives, beta, self.settled)

    def nearest(self, values):
        """Each model's coefficients in a weighted least-squares fit to the values."""
        root = np.sqrt(self.weights)
        return np.linalg.pinv(self.bases * root[:, None]) @ (root * values)

    def gaussian(self):
        y = self.y - self.offset
        self.rss = (y - apply(self.bases, self.nearest(y))) ** 2 @ self.weights
        spread = self.n * (np.log(2 * math.pi * self.rss / self.n) + 1)
        return (spread - np.log(self.weights).sum()) / 2

    def binomial(self):
        """Successes and failures each add their loss above that of the saturated model."""
        trials = self.columns.get("trials", np.ones(self.n)) * 1.0
        outcomes = [(1, self.y), (0, trials - self.y)]

        def rows(eta, _):
            total = 0
            for outcome, count in outcomes:
                parts = np.array(binomial_rows(self.link, outcome, eta))
                parts[0] += np.log(count / trials)
                total = total + np.where(count > 0, count * parts, 0)
            return total

        loss, _ = self.minimise(rows, self.nearest(0))
        return loss - self.weights @ log_choose(trials, self.y)

    def poisson(self):
        y, constant = self.y, saturated_count_loss(self.y, POISSON_THETA) @ self.weights
        if self.link == "log":
            beta = self.nearest(np.log(y.mean()))
            loss, self.poisson_beta = self.minimise(
                lambda eta, _: count_rows(y, POISSON_THETA, eta), beta
            )
            return loss + constant

        def rows(z, mean):
            return count_rows(z, POISSON_THETA, np.log(mean))[0], 1 - z / mean, z / mean**2

        beta = self.nearest(y.mean())
        for barrier in 10.0 ** -np.arange(1, 7):  # a small count in place of 0 keeps means positive
            z = np.maximum(y, barrier)
            _, beta = self.minimise(lambda mean, _, z=z: rows(z, mean), beta)
        return rows(y, apply(self.bases, beta))[0] @ self.weights + constant

    def profile(self, of, log_thetas, beta):
        """The loss and coefficients of each given model at each theta in its row."""
        shape, theta = log_thetas.shape, np.exp(log_thetas).reshape(-1, 1)
        of, beta = np.repeat(of, shape[1]), np.repeat(beta, shape[1], axis=0)
        loss, beta = self.minimise(lambda eta, fits: count_rows(self.y, theta[fits], eta), beta, of)
        loss += saturated_count_loss(self.y, theta) @ self.weights
        return np.where(np.isnan(loss), np.inf, loss).reshape(shape), beta.reshape(*shape, -1)

    def negative_binomial(self):
        """Close in on every dip of the profile over a grid of theta, and try the Poisson limit."""
        best, of, gap = self.poisson(), np.arange(len(self.models)), 1.5
        grid = np.tile(np.arange(-4.5, math.log(self.y.max()) + 6, gap), (len(of), 1))
        loss, beta = self.profile(of, grid, self.nearest(np.log(self.y.mean())))
        padded = np.pad(loss, [(0, 0), (1, 1)], constant_values=np.inf)
        dips = (loss <= padded[:, :-2]) & (loss <= padded[:, 2:])
        of, centre, beta, least = np.nonzero(dips)[0], grid[dips], beta[dips], loss[dips]
        each = np.arange(len(of))
        for _ in range(8):
            gap /= 2
            sides = centre[:, None] + [-gap, gap]
            loss, fitted = self.profile(of, sides, beta)
            side = each, loss.argmin(axis=1)
            better = loss[side] < least
            for whole, part in ((centre, sides), (beta, fitted), (least, loss)):
                whole[better] = part[side][better]
        np.minimum.at(best, of, least)
        return best

    def gamma(self):
        """As in R, the likelihood takes the dispersion to be the mean deviance."""
        y, total = self.y, self.weights.sum()

        def rows(eta, _):
            ratio = y * (np.exp(-eta) if self.link == "log" else eta)
            slope_and_bend = (1 - ratio, ratio) if self.link == "log" else (y - 1 / eta, eta**-2)
            return ratio - 1 - np.log(ratio), *slope_and_bend

        start = np.log(y.mean()) if self.link == "log" else 1 / y.mean()
        shape = total / (2 * self.minimise(rows, self.nearest(start))[0])
        normaliser = np.log(2 * math.pi / shape) / 2 + stirling_error(shape)
        return total * (normaliser + 0.5) + self.weights @ np.log(y)

    def cox(self):
        """Efron's likelihood, with each risk set measured from the mean of its events."""
        time, event = self.y, self.columns["event"]
        if (np.diff(np.unique(time)) < 1e-13).any():  # times that differ only by rounding
            time = time.round(9)
        tied = event & (time == time[event, None])
        place = np.tril(tied[:, event], -1).sum(axis=1) / tied.sum(axis=1)
        at_risk = time >= time[event, None]
        self.outlived = np.flatnonzero(event), at_risk & ~tied
        log_shares = np.log((at_risk - tied * place[:, None]) * self.weights)
        averaging = tied * self.weights / (tied @ self.weights)[:, None]
        weights = tied @ self.weights / tied.sum(axis=1)
        log_shares += self.offset - (averaging @ self.offset)[:, None]
        # Centring turns the intercept into zeros, and a median is not moved by a fill value.
        bases = bases_of(self.matrices - np.median(self.matrices, axis=1, keepdims=True))
        differences = bases[:, None] - (averaging @ bases)[:, :, None]

        def derivatives(models, beta):
            x = differences[models]
            eta = apply(x, beta[:, None]) + log_shares
            highest = eta.max(axis=2, keepdims=True)
            risks = np.exp(eta - highest)
            totals = risks.sum(axis=2, keepdims=True)
            turned = x.transpose(0, 1, 3, 2) * (risks / totals)[:, :, None]
            means = turned.sum(axis=3)
            spreads = turned @ x - means[..., None] * means[:, :, None]
            loss = (np.log(totals) + highest)[..., 0] @ weights
            return loss, weights @ means, np.einsum("e,meij->mij", weights, spreads)

        return newton(derivatives, np.zeros(bases.shape[::2]), self.settled)[0]

    def scores(self, criterion):
        """By model, and infinite where the criterion or the family needs more rows."""
        if criterion == "cp":
            scores = self.rss / self.rss[-1] * (self.n - self.ranks[-1]) + 2 * self.ranks - self.n
            return dict(zip(self.models, scores, strict=True))
        n = self.columns["event"].sum() if self.family == "cox" else self.n
        dispersed = self.family in ("gaussian", "gamma")
        extra = -1 if self.family == "cox" else dispersed or self.family == "negative_binomial"
        scores = {}
        for model, deviance, rank in zip(self.models, self.deviances, self.ranks, strict=True):
            score = deviance + penalty(criterion, rank + extra, n)
            if criterion == "ebic":
                score += 2 * math.log(math.comb(len(self.terms), len(model)))
            scores[model] = math.inf if dispersed and rank == n else score
        return scores

    def may_be_barred(self, model):
        """Whether it seems to separate completely, with too few rows to compete if it does."""
        if self.family not in ("binomial", "cox"):
            return False
        index, trials = self.models.index(model), self.columns.get("trials", 1)
        outcomes = [self.columns["event"]] if self.family == "cox" else [self.y, trials - self.y]
        if min(map(np.count_nonzero, outcomes)) >= self.rows_needed(index):
            return False
        for x in (self.matrices[index], self.bases[index]):  # one suits fills, one collinearity
            if self.family == "cox":
                events, others = self.outlived
                sides = (x[events, None] - x)[others]
            else:
                sides = np.vstack([x[outcomes[0] > 0], -x[outcomes[1] > 0]])
            sides = sides / np.maximum(abs(sides).max(axis=1, keepdims=True), 1e-300)
            nothing, margins = np.zeros(x.shape[1]), np.ones(len(sides))
            if optimize.linprog(nothing, -sides, -margins, bounds=(None, None)).success:
                return True
        return False

    def is_barred(self, model):
        """Whether it surely separates completely, with too few rows even if weights count."""
        index, trials = self.models.index(model), self.columns.get("trials", 1)
        if self.family not in ("binomial", "cox") or abs(self.deviances[index]) > 1e-4:
            return False
        outcomes = [self.columns["event"]] if self.family == "cox" else [self.y, trials - self.y]
        return min(np.maximum(self.weights, 1) @ rows for rows in outcomes) < self.rows_needed(
            index
        )

    def rows_needed(self, index):
        return ROWS_FOR_EACH_COEFFICIENT * (self.ranks[index] - 1)
