"""What sets each cluster apart from the other rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from covey.analysis.profiles.columns import DescribedRows, Groups
from covey.analysis.profiles.formats import format_values
from covey.analysis.result import Curve, Line, ProfileTable, Trait
from covey.core.arrays import Floats, Ints
from covey.core.locks import cached_property
from covey.core.words import percent, short

_LEAST_STRENGTH = 0.35
_LEAST_Z_SCORE = 3  # an unused column can differ by chance, most of all in a small cluster
_LEAST_EXTRA_SHARE = 0.1
_DEFINING_SHARE = 0.8
_MOST_USED, _MOST_UNUSED = 5, 3
_MOST_TRIED = 40  # lines for each cluster, of the used columns and again of the others
_RUN_STRENGTH = 0.7  # a trait covers the neighbours on a curve that are this strong beside it
_COMPARED_ROWS, _FEWEST_COMPARED_ROWS = 2000, 10
_REDUNDANT_CORRELATION = 0.85
_DIRECTIONS = {"date": ("early", "late"), "year": ("early", "late")}


class TraitCandidate(NamedTuple):
    """A trait, with the pieces from which a name can be made."""

    trait: Trait
    line: int  # its index in the profile table
    subject: str  # the column, or a run of columns on a curve
    direction: str = ""  # "high" or "low", for a number
    suffix: str = ""  # what follows the subject
    category: str = ""
    share: float = 0.0  # of the cluster's rows that are in the category
    is_defining: bool = False  # whether the category and the cluster nearly coincide


def find_traits(
    rows: DescribedRows, groups: Groups, table: ProfileTable, contrasts: Floats
) -> list[list[TraitCandidate]]:
    """Each cluster's traits, strongest first. `contrasts` (k, features) are of the matrix."""
    finder = _TraitFinder(rows, groups, table, _strengths(rows, groups, table, contrasts))
    return [finder.traits_of(cluster) for cluster in range(groups.k)]


def _strengths(
    rows: DescribedRows, groups: Groups, table: ProfileTable, contrasts: Floats
) -> Floats:
    """(lines, k) Signed differences in about standard deviations, or 0 for what is no trait."""
    counts, total = table.counts, table.overall_counts[:, None]
    strengths = _against_other_rows(table.differences, counts, total)

    indices = [n for n, line in enumerate(table.lines) if line.column in rows.matrix_columns]
    features = [rows.matrix_columns[table.lines[index].column] for index in indices]
    clustered = _against_other_rows(contrasts.T[features], groups.counts[1:], len(groups.labels))
    # After a logarithm the two can point different ways, and then neither word would be fair.
    strengths[indices] = np.where(clustered * strengths[indices] > 0, clustered, 0)

    indices = [n for n, line in enumerate(table.lines) if line.kind in ("category", "flag")]
    effects = _cohens_h(table, indices)
    is_flag = np.array([table.lines[index].kind == "flag" for index in indices], bool)
    strengths[indices] = np.where(is_flag[:, None], effects, np.maximum(effects, 0))

    is_used = np.array([line.role == "used" for line in table.lines], bool)
    z_scores = np.abs(strengths) * np.sqrt(
        counts * np.maximum(1 - counts / np.maximum(total, 1), 0)
    )
    if rows.geo:  # a place's name says where it is
        strengths[is_used] = 0
    is_significant = is_used[:, None] | (z_scores >= _LEAST_Z_SCORE)
    return np.where((np.abs(strengths) >= _LEAST_STRENGTH) & is_significant, strengths, 0)


def _against_other_rows(differences: Floats, counts: Floats | Ints, total: Floats | int) -> Floats:
    """Differences from the overall mean but, for the outermost clusters, from the other rows.

    A large cluster lies near the overall mean even when it is unlike all the rest.
    """
    lowest = differences.min(axis=1, keepdims=True, initial=np.inf)
    highest = differences.max(axis=1, keepdims=True, initial=-np.inf)
    is_outermost = ((differences == lowest) | (differences == highest)) & (total - counts > 0.5)
    return differences * np.where(is_outermost, total / np.maximum(total - counts, 1), 1)


def _cohens_h(table: ProfileTable, indices: list[int]) -> Floats:
    """Cohen's h: a difference of shares, on a scale like that of standard deviations."""
    overall, total = (
        np.nan_to_num(table.overall[indices, None]),
        table.overall_counts[indices, None],
    )
    shares, counts = table.values[indices], table.counts[indices]
    shares = np.where(np.isnan(shares), overall, shares).clip(0, 1)
    elsewhere = ((overall * total - shares * counts) / np.maximum(total - counts, 1)).clip(0, 1)
    effects = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(elsewhere)))
    rows = np.where(effects > 0, shares, 1 - shares) * counts
    extra = (shares - overall) * np.sign(effects)
    # A cluster that holds most rows cannot differ much from the overall share.
    is_clear = extra >= _LEAST_EXTRA_SHARE * (1 - counts / np.maximum(total, 1))
    return np.where(is_clear & (extra > 0) & (rows > 1.5), effects, 0)


@dataclass(frozen=True, eq=False)
class _TraitFinder:
    rows: DescribedRows
    groups: Groups
    table: ProfileTable
    strengths: Floats
    _vectors: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)

    def traits_of(self, cluster: int) -> list[TraitCandidate]:
        strengths = np.abs(self.strengths[:, cluster])
        order = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
        found: list[TraitCandidate] = []
        covered: set[str] = set()
        for used, most in ((True, _MOST_USED), (False, _MOST_UNUSED)):
            most += len(found)
            for index in order[self._is_used[order] == used][:_MOST_TRIED].tolist():
                if len(found) == most:
                    break
                if self.table.lines[index].column in covered or any(
                    self._are_redundant(index, other.line) for other in found
                ):
                    continue
                candidate, indices = self._candidate(index, cluster)
                columns = {self.table.lines[each].column for each in indices}
                if not columns & covered:
                    found.append(candidate)
                covered |= columns
        return sorted(found, key=lambda candidate: -candidate.trait.strength)

    @cached_property
    def _is_used(self) -> np.ndarray:
        return np.array([line.role == "used" for line in self.table.lines], bool)

    @cached_property
    def _steps(self) -> dict[int, tuple[Curve, int]]:
        """For a line on a curve: the curve, and how far along it the line is."""
        curves = self.table.curves
        return {index: (curve, n) for curve in curves for n, index in enumerate(curve.lines)}

    def _candidate(self, index: int, cluster: int) -> tuple[TraitCandidate, list[int]]:
        """The trait, and the lines that it covers."""
        table, line = self.table, self.table.lines[index]
        value, overall = float(table.values[index, cluster]), float(table.overall[index])
        is_high = bool(self.strengths[index, cluster] > 0)
        if line.category is not None:
            return self._of_category(index, cluster, line.category, value, overall), [index]
        if line.kind == "flag":
            shares = (value, overall) if is_high else (1 - value, 1 - overall)
            return self._of_category(index, cluster, str(int(is_high)), *shares), [index]
        if line.kind == "scale":
            return self._of_category(index, cluster, *self._end_of_scale(index, cluster)), [index]

        subject, indices = self._run_on_curve(index, cluster)
        direction = _DIRECTIONS.get(line.kind, ("low", "high"))[is_high]
        suffix = " share" if line.kind == "share" else ""
        where = f" for {line.column}" if len(indices) > 1 else ""
        own, usual = format_values([value, overall], line.kind)
        phrase, detail = f"{direction} {subject}{suffix}", f"average {own}{where}, against {usual}"
        trait = self._trait(index, cluster, phrase, f"{detail} overall")
        return TraitCandidate(trait, index, subject, direction, suffix), indices

    def _trait(self, index: int, cluster: int, phrase: str, detail: str) -> Trait:
        line, strength = self.table.lines[index], float(abs(self.strengths[index, cluster]))
        return Trait(line.column, phrase, detail, strength, line.role == "used")

    def _of_category(
        self, index: int, cluster: int, category: str, share: float, overall: float
    ) -> TraitCandidate:
        column, category = self.table.lines[index].column, short(category)
        extent = "all" if share > 1 - 1e-9 else "mostly" if share > 0.5 else "more often"
        detail = f"{percent(share)}, against {percent(overall)} overall"
        trait = self._trait(index, cluster, f"{column}: {extent} {category}", detail)
        rows, everywhere = self.table.counts[index, cluster], self.table.overall_counts[index]
        is_defining = share * min(1, rows / (overall * everywhere)) >= _DEFINING_SHARE
        return TraitCandidate(
            trait, index, column, category=category, share=share, is_defining=is_defining
        )

    def _end_of_scale(self, index: int, cluster: int) -> tuple[str, float, float]:
        """The answers at one end that the cluster gives most unusually, and their two shares."""
        answers = self.table.lines[index].answers
        lines = slice(index + 1, index + 1 + len(answers))
        step = -1 if self.strengths[index, cluster] > 0 else 1
        own = self.table.values[lines, cluster][::step].cumsum()
        overall = self.table.overall[lines][::step].cumsum()
        last = int((own - overall)[:-1].argmax())
        first = int((own > 0).argmax())
        words = answers[::step][min(first, last) : last + 1][::step]
        category = f" {'or' if len(words) == 2 else 'to'} ".join(
            dict.fromkeys([words[0], words[-1]])
        )
        return category, float(own[last]), float(overall[last])

    def _run_on_curve(self, index: int, cluster: int) -> tuple[str, list[int]]:
        """On a curve, a trait covers the neighbouring columns that differ in the same way."""
        if index not in self._steps:
            return self.table.lines[index].column, [index]
        curve, step = self._steps[index]
        relative = self.strengths[list(curve.lines), cluster] / self.strengths[index, cluster]
        weak = np.flatnonzero(relative < _RUN_STRENGTH)
        first, stop = (
            weak[weak < step].max(initial=-1) + 1,
            weak[weak > step].min(initial=len(relative)),
        )
        if stop - first == 1:
            return self.table.lines[index].column, [index]
        subject = f"{curve.title} {curve.steps[first]} to {curve.steps[stop - 1]}".strip()
        return subject, list(curve.lines[first:stop])

    def _are_redundant(self, first: int, second: int) -> bool:
        """Whether two lines say the same, as minutes and the charge for them do.

        Any two columns that separate the clusters are correlated, so numbers are compared within
        the clusters.
        """
        if len(self._sample) - self.groups.k < _FEWEST_COMPARED_ROWS:
            return False
        are_categories = all(self.table.lines[n].category is not None for n in (first, second))
        which = 0 if are_categories else 1
        return (
            abs(float(self._vector(first)[which] @ self._vector(second)[which]))
            > _REDUNDANT_CORRELATION
        )

    @cached_property
    def _sample(self) -> Ints:
        return self.groups.sample(_COMPARED_ROWS, 2)[0]

    def _vector(self, index: int) -> tuple[Floats, Floats]:
        """A line's values as unit vectors: about the overall mean, and about each cluster's."""
        if index not in self._vectors:
            values = line_values(self.rows, self.table.lines[index], self._sample)
            means = np.append(self.table.values[index], self.table.overall[index])  # noise is last
            pair = [values - means[-1], values - means[self.groups.labels[self._sample]]]
            spread = self.table.overall_spreads[index] or 1
            whole, within = (np.nan_to_num(offsets) / spread for offsets in pair)
            self._vectors[index] = _unit_vector(whole), _unit_vector(within)
        return self._vectors[index]


def line_values(rows: DescribedRows, line: Line, positions: Ints | None = None) -> Floats:
    """The values of a line's column or, for a category, its 0/1 indicator. NaN is missing."""
    column = rows.by_name[line.column]
    values = column.read(positions)
    if line.category is None:
        return values
    return np.where(np.isnan(values), np.nan, values == column.categories.index(line.category) + 1)


def _unit_vector(offsets: Floats) -> Floats:
    """Offsets are in standard deviations, so a tiny length is rounding error."""
    length = np.linalg.norm(offsets)
    return offsets / length if length > 1e-6 else np.zeros(len(offsets))
