"""The tumour-or-not CNN of Naseer et al. (2021)."""

from torch import Tensor, nn
from torch.nn import functional

from app.imaging.preprocess import Preprocessing
from training.architectures.base import Architecture
from training.augment import TURNS
from training.network import Network, Recipe

_SIZE_PX = 64
_SLOPE, _DROPOUT = 0.001, 0.3


class BR35HCNN(Network):
    def __init__(self, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 32, 3, padding=1), nn.LeakyReLU(_SLOPE), nn.Dropout(_DROPOUT)),
            *(nn.Conv2d(32, 32, 3, padding=1), nn.LeakyReLU(_SLOPE), nn.Dropout(_DROPOUT)),
            *(nn.Conv2d(32, _SIZE_PX, 3, padding=1), nn.MaxPool2d(2), nn.Dropout(_DROPOUT)),
            *(nn.Flatten(), nn.Linear(_SIZE_PX * (_SIZE_PX // 2) ** 2, 12), nn.LeakyReLU(_SLOPE)),
            nn.Linear(12, classes - 1),
        )

    def forward(self, image: Tensor) -> Tensor:
        standardised = functional.layer_norm(image, [_SIZE_PX, _SIZE_PX])
        # With the last logit held at zero, the softmax of two classes is the paper's sigmoid.
        return functional.pad(self.layers(standardised), (0, 1))


ARCHITECTURES = [
    Architecture(
        name="br35h-cnn",
        description="A small CNN that says tumour or not, after Naseer et al. (2021).",
        build=BR35HCNN,
        preprocessing=Preprocessing(size_px=_SIZE_PX),
        recipe=Recipe(
            epochs=65,
            batch_size=32,
            rate=1e-3,
            schedule="one_cycle",
            augmentation="turns",
            copies=len(TURNS),
        ),
        paper="br35h_cnn",
        fetch="the folders yes/ and no/ of Ahmed Hamada's Br35H data set",
    )
]
