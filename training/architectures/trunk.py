"""The first blocks of DINOv2, run on the patches of a slice that can hold brain."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

WEIGHTS = "vit_small_patch14_dinov2.lvd142m"
PATCH_PX = 14
WIDTH = 384
_MEAN = torch.tensor([0.485, 0.456, 0.406])
_STD = torch.tensor([0.229, 0.224, 0.225])


class Trunk(nn.Module):
    """Preprocessing stretches the head to fill the square, so the corners are dropped."""

    kept: Tensor

    def __init__(self, size_px: int, blocks: int, frozen: int, pretrained: bool) -> None:
        super().__init__()
        vit: Any = timm.create_model(WEIGHTS, pretrained=pretrained, img_size=size_px)
        self.grid = size_px // PATCH_PX
        offsets = torch.arange(self.grid) - (self.grid - 1) / 2
        inside = torch.hypot(offsets[:, None], offsets[None]) <= self.grid / 2 + 0.2
        self.register_buffer("kept", inside.flatten().nonzero()[:, 0], persistent=False)

        # A grey slice in all three channels, with ImageNet's scaling, is one linear map.
        colour = vit.patch_embed.proj
        weight = colour.weight.detach() / _STD[:, None, None]
        self.embed = nn.Linear(PATCH_PX**2, WIDTH)
        self.embed.weight.data = weight.sum(1).flatten(1)
        self.embed.bias.data = colour.bias.data - (weight * _MEAN[:, None, None]).sum((1, 2, 3))
        self.summary = nn.Parameter(vit.cls_token.data + vit.pos_embed.data[:, :1])
        self.positions = nn.Parameter(vit.pos_embed.data[:, 1:][:, self.kept])
        self.blocks = vit.blocks[:blocks]

        self.requires_grad_(False)
        self.blocks[frozen:].requires_grad_(True)
        for block in self.blocks:
            block.attn.fused_attn = torch.cuda.is_available()  # slower than plain bf16 on a CPU

    def forward(self, image: Tensor) -> list[Tensor]:
        """Each block's tokens: the summary token, then one for each kept patch."""
        patches = image.reshape(-1, self.grid, PATCH_PX, self.grid, PATCH_PX).transpose(2, 3)
        patches = patches.reshape(-1, self.grid**2, PATCH_PX**2)[:, self.kept]
        tokens = self.embed(patches) + self.positions
        tokens = torch.cat([self.summary.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        outputs = []
        for block in self.blocks:
            tokens = block(tokens)
            outputs.append(tokens)
        return outputs

    @torch.no_grad()
    def even_out(self, images: Tensor) -> None:
        """Move scale from loud channels into the weights that read them, as SmoothQuant does.

        The answers stay the same, and int8, with one scale for all channels, rounds them less.
        """
        for block, tokens in zip(self.blocks[1:], self(images), strict=False):
            attended = tokens + block.ls1(block.attn(block.norm1(tokens)))
            for norm, dense, given in (
                (block.norm1, block.attn.qkv, tokens),
                (block.norm2, block.mlp.fc1, attended),
            ):
                loudness = norm(given).abs().amax(dim=(0, 1)) / dense.weight.abs().amax(dim=0)
                scale = (loudness / loudness.median()).sqrt().clamp(0.1, 10)
                norm.weight /= scale
                norm.bias /= scale
                dense.weight *= scale

    def rate_scales(self, decay: float) -> dict[nn.Module, float]:
        """Earlier blocks learn more slowly, which keeps what pretraining taught them."""
        return {block: decay**depth for depth, block in enumerate(reversed(self.blocks))}
