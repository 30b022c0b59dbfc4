"""The vision-transformer block of EAT and CED. Its attributes have the names that their checkpoints use."""

from collections import OrderedDict

from torch import Tensor, nn
from torch.nn import functional


class _Attention(nn.Module):
    def __init__(self, size: int, heads: int, qkv_bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(size, 3 * size, qkv_bias)
        self.proj = nn.Linear(size, size)

    def forward(self, tokens: Tensor) -> Tensor:
        # Each is (batch, heads, tokens, size of a head).
        query, key, value = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.proj(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(
        self, size: int, heads: int, mlp_ratio: float, *, qkv_bias: bool, norm_first: bool, norm_eps: float
    ) -> None:
        super().__init__()
        hidden = int(size * mlp_ratio)
        self.norm_first = norm_first
        self.attn = _Attention(size, heads, qkv_bias)
        self.mlp = nn.Sequential(OrderedDict(fc1=nn.Linear(size, hidden), act=nn.GELU(), fc2=nn.Linear(hidden, size)))
        self.norm1, self.norm2 = nn.LayerNorm(size, norm_eps), nn.LayerNorm(size, norm_eps)

    def forward(self, tokens: Tensor) -> Tensor:
        """:param tokens: (batch, tokens, size)."""
        if self.norm_first:
            tokens = tokens + self.attn(self.norm1(tokens))
            return tokens + self.mlp(self.norm2(tokens))
        tokens = self.norm1(tokens + self.attn(tokens))
        return self.norm2(tokens + self.mlp(tokens))
