"""A transformer over the links that are present. Axes: batch, links, width."""

import torch
from torch import Tensor, nn


class Transformer(nn.Module):
    """Pre-norm encoder layers. Padding changes no other link."""

    def __init__(self, width: int, heads: int, feed_forward: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(width, heads, feed_forward) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """`tokens` [batch, links, width] and `present` [batch, links] give the same shape."""
        attention_bias = torch.where(present, 0.0, -1e9)[:, None, None]
        for layer in self.layers:
            tokens = layer(tokens, attention_bias)
        # Flattened, or ONNX Runtime would fuse the norm with the sum before it, into a far slower operator.
        normed: Tensor = self.norm(tokens.flatten(0, 1)).view_as(tokens)
        return normed


def share_of(present: Tensor) -> Tensor:
    """[batch, links] the weights of a mean over the links that are present."""
    weight = present.float()
    return weight / weight.sum(1, keepdim=True).clamp(min=1)


class _Layer(nn.Module):
    """Written out, as this exports to far fewer operators than `nn.TransformerEncoderLayer`."""

    def __init__(self, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.merge = nn.Linear(width, width, bias=False)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, feed_forward),
            nn.ReLU(),
            nn.Linear(feed_forward, width, bias=False),
        )

    def forward(self, tokens: Tensor, attention_bias: Tensor) -> Tensor:
        normed = self.norm(tokens)
        query, key, value = (
            project(normed).unflatten(-1, (self.heads, self.head_width)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attention = (query @ key.transpose(2, 3) * self.head_width**-0.5 + attention_bias).softmax(-1)
        tokens = tokens + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)  # type: ignore[no-any-return]
