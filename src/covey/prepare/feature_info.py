"""What a method may need to know about the columns of the prepared matrix."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.prepare.preparation import Preparation


@dataclass(frozen=True, eq=False)
class FeatureInfo:
    """Each array has an entry for each column of the matrix."""

    names: tuple[str, ...]  # of the table's columns
    columns: Ints  # the table column that it comes from, as a position in `names`
    is_indicator: Mask  # whether it marks one category of that column
    is_ordinal: Mask  # whether it holds the codes of an ordered scale
    is_logged: Mask
    spreads: Floats  # what it was divided by, in original units or their logarithms
    has_fixed_weights: bool  # whether the user's options already say how much each column counts

    @classmethod
    def of(cls, preparation: Preparation) -> "FeatureInfo":
        features = preparation.features
        places = {name: place for place, name in enumerate(preparation.columns)}
        return cls(
            names=tuple(places),
            columns=np.array([places[feature.column] for feature in features]),
            is_indicator=np.array([feature.category is not None for feature in features]),
            is_ordinal=np.zeros(len(features), bool),
            is_logged=np.array([feature.scaling.log_unit is not None for feature in features]),
            spreads=np.array([feature.scaling.spread for feature in features]),
            has_fixed_weights=preparation.scale != "auto",
        )
