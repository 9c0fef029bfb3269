"""The cheap stage: from a survey to groups."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from fleetlens.yading.survey import Survey


class Cut(NamedTuple):
    labels: np.ndarray
    reach: np.ndarray
    radius: np.ndarray
    radii: np.ndarray


def cut_survey(survey: Survey, radii: str | np.ndarray, detail: int) -> Cut:
    n = len(survey.points)
    labels = (
        fcluster(ward(survey.points), round(10 * 1.5**detail), "maxclust") - 1 if n > 1 else np.zeros(1, int)
    )
    radii = np.quantile(survey.kdis, [0.5, 0.97]) * 1.01 if isinstance(radii, str) else radii
    return Cut(labels, survey.kdis, np.full(n, radii.max()), radii)
