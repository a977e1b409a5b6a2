import pytest

from training.architectures.registry import find


@pytest.mark.parametrize(
    ("name", "published"), [("mcnn1", 396_356), ("mcnn2", 942_948), ("mcnn3", 1_837_956)]
)
def test_parameter_counts_are_the_papers(name, published):
    assert sum(weights.numel() for weights in find(name).build(4, False).parameters()) == published
