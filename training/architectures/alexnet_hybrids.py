"""AlexNet, GoogLeNet and the AlexNet hybrids of AlTahhan et al. (2023)."""

from functools import partial

from app.imaging.preprocess import Preprocessing
from training.architectures import heads, standard
from training.architectures.base import Architecture
from training.network import Recipe

_architecture = partial(
    Architecture,
    recipe=Recipe(epochs=6, batch_size=10, rate=1e-4, optimizer="sgd"),
    scratch_recipe=standard.SCRATCH,
    paper="alexnet_hybrids",
    sartaj_folder="Training",
    split_by="random",
    shares={"test": 0.3},
)

ARCHITECTURES = [
    *(
        _architecture(
            name=name,
            description=f"{description}, after AlTahhan et al. (2023).",
            build=partial(standard.alexnet, head=head),
            preprocessing=Preprocessing(size_px=227),
            pretrained=standard.WEIGHTS["alexnet"],
        )
        for name, head, description in [
            ("alexnet", None, "AlexNet"),
            ("alexnet-svm", heads.SVM, "An SVM on AlexNet's convolutions"),
            ("alexnet-knn", heads.KNN, "Five nearest neighbours on AlexNet's convolutions"),
        ]
    ),
    _architecture(
        name="googlenet",
        description="GoogLeNet, after AlTahhan et al. (2023).",
        build=partial(standard.network, "googlenet", size_px=224),
        preprocessing=Preprocessing(size_px=224),
        pretrained=standard.WEIGHTS["googlenet"],
    ),
]
