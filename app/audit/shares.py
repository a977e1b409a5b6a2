"""A count out of a total, with its interval."""

import math
from statistics import NormalDist
from typing import Self

from pydantic import BaseModel, Field

_Z = NormalDist().inv_cdf(0.975)


class Share(BaseModel):
    count: int
    total: int
    low: float = Field(description="With `high`, the 95% Wilson interval of count / total.")
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        centre = (count + _Z**2 / 2) / (total + _Z**2)
        margin = (
            _Z * math.sqrt(count * (total - count) / (total or 1) + _Z**2 / 4) / (total + _Z**2)
        )
        low, high = (round(abs(centre + side * margin), 6) for side in (-1, 1))
        return cls(count=count, total=total, low=low, high=high)
