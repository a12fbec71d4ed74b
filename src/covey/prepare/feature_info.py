"""What a method may need to know about the columns of the prepared matrix."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.prepare.features import NumberFeature
from covey.prepare.preparation import Preparation


@dataclass(frozen=True, eq=False)
class FeatureInfo:
    """Each array has an entry for each column of the matrix."""

    names: tuple[str, ...]  # of the table's columns
    columns: Ints  # the table column that it comes from, as a position in `names`
    # Whether it marks one category of that column. A yes/no column has a single indicator.
    # Where the cell was missing, an indicator holds the category's share among similar rows.
    is_indicator: Mask
    is_ordinal: Mask  # whether it holds a rating, or another short run of whole numbers
    is_logged: Mask
    spreads: Floats  # what it was divided by, in original units or their logarithms
    has_fixed_weights: bool  # whether the user's options already say how much each column counts
    has_vectors: bool = False  # whether each row is one vector, such as an embedding of text

    @property
    def is_vector(self) -> Mask:
        """Whether it is a component of a vector."""
        return np.full(len(self.columns), self.has_vectors)

    @classmethod
    def of(cls, preparation: Preparation) -> "FeatureInfo":
        names, layout = tuple(preparation.columns), preparation.layout
        kinds = [f.kind if isinstance(f, NumberFeature) else "" for f in preparation.features]
        kind = np.array(kinds)[layout.owners]
        is_plain = preparation.scale == "auto" and preparation.compared_by == "euclidean"
        return cls(
            names=names,
            columns=np.arange(len(names)) if len(names) == len(kind) else layout.owners,
            is_indicator=layout.is_category | (kind == "yes/no"),
            is_ordinal=kind == "ordinal",
            is_logged=layout.log_units > 0,
            spreads=layout.spreads,
            has_fixed_weights=not is_plain or bool(preparation.weights),
            has_vectors=preparation.has_vectors,
        )
