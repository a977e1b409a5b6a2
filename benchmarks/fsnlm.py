"""FSNLM beside OpenCV's and scikit-image's non-local means, on one core.

python -m benchmarks.fsnlm FOLDER_OF_512_PX_SLICES
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.restoration import denoise_nl_means

from app.imaging import fsnlm
from app.imaging.model import Pixels

SIGMA = 0.05
TUNED_ON = 4  # every fourth slice chose FSNLM's constants and the peers' strengths

Denoiser = Callable[[Pixels], Pixels]


def add_noise(clean: Pixels, sigma: float = SIGMA) -> Pixels:
    real, imaginary = np.random.default_rng(0).normal(0, sigma, (2, *clean.shape))
    return np.asarray(np.hypot(clean + real, imaginary), np.float32)


def psnr(image: Pixels, clean: Pixels) -> float:
    return float(-10 * np.log10(np.mean((image - clean) ** 2)))


def unbiased(image: np.ndarray) -> Pixels:
    return np.asarray(np.sqrt(np.maximum(image**2 - 2 * SIGMA**2, 0)), np.float32)


def opencv(noisy: Pixels, strength: float = 1.2) -> Pixels:
    grey = np.rint(noisy.clip(0, 1) * 255).astype(np.uint8)
    smooth = cv2.fastNlMeansDenoising(grey, None, strength * SIGMA * 255, 5, 11)
    return unbiased(smooth / np.float32(255))


def scikit_image(noisy: Pixels, strength: float = 0.75) -> Pixels:
    return unbiased(denoise_nl_means(noisy, 5, 5, h=strength * SIGMA, sigma=SIGMA))


def milliseconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    opened = [Image.open(path) for path in sorted(parser.parse_args().folder.iterdir())]
    pictures = [picture.convert("L") for picture in opened if picture.size == (512, 512)]
    del pictures[::TUNED_ON]
    cv2.setNumThreads(1)

    def slices(size_px: int) -> list[Pixels]:
        resized = (picture.resize((size_px, size_px)) for picture in pictures)
        return [np.asarray(picture, np.float32) / np.float32(255) for picture in resized]

    print(f"PSNR over {len(pictures)} slices, Rician sigma {SIGMA}")
    denoisers: list[Denoiser] = [np.copy, fsnlm, scikit_image, opencv]
    for denoiser in denoisers:
        scores = [psnr(denoiser(add_noise(clean)), clean) for clean in slices(512)]
        print(f"  {denoiser.__name__:14}{statistics.mean(scores):6.2f} dB")
    scores = [psnr(fsnlm(clean), clean) for clean in slices(512)]
    print(f"  fsnlm of the clean slices: {min(scores):.1f} dB at worst")

    print("Median CPU time, ms: fsnlm, and OpenCV's call alone")
    for size_px in (160, 256, 512, 1024):
        ours, theirs = [], []
        for noisy in map(add_noise, slices(size_px)[:9]):
            grey = np.rint(noisy.clip(0, 1) * 255).astype(np.uint8)
            ours.append(milliseconds(fsnlm, noisy))
            theirs.append(milliseconds(cv2.fastNlMeansDenoising, grey, None, 14, 5, 11))
        our_ms, their_ms = statistics.median(ours), statistics.median(theirs)
        print(f"  {size_px:4} px {our_ms:7.2f} {their_ms:7.2f} {their_ms / our_ms:5.1f}x")


if __name__ == "__main__":
    main()
