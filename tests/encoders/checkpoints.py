"""Small random checkpoints with the published ones' weight names. They are made without the code under test."""

import json

import numpy as np
from safetensors.numpy import save_file

SIZE, HEADS, LAYERS = 32, 2, 2


def _layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _random(shapes, seed):
    """RandomState's numbers never change, so tests can hold the outputs of the reference code."""
    generator, weights = np.random.RandomState(seed), {}
    for name, shape in shapes.items():
        values = generator.standard_normal(shape) / np.sqrt(np.prod(shape[1:]) if len(shape) > 1 else 100)
        weights[name] = (values + (len(shape) == 1 and name.endswith("weight"))).astype(np.float32)
    return weights


def _blocks():
    shapes = {}
    for block in (f"blocks.{number}" for number in range(LAYERS)):
        shapes |= _layer(f"{block}.attn.qkv", 3 * SIZE, SIZE) | _layer(f"{block}.attn.proj", SIZE, SIZE)
        shapes |= _layer(f"{block}.mlp.fc1", 4 * SIZE, SIZE) | _layer(f"{block}.mlp.fc2", SIZE, 4 * SIZE)
        shapes |= _layer(f"{block}.norm1", SIZE) | _layer(f"{block}.norm2", SIZE)
    return shapes


def _write_folder(folder, config, weights):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"embed_dim": SIZE, "num_heads": HEADS, "depth": LAYERS} | config))
    save_file(weights, folder / "model.safetensors")


def write_eat(folder, seed=0):
    shapes = _blocks() | _layer("local_encoder.proj", SIZE, 1, 16, 16) | _layer("pre_norm", SIZE)
    shapes |= {"extra_tokens": (1, 1, SIZE), "fixed_positional_encoder.positions": (1, 64 * 8, SIZE)}
    weights = _random(shapes | _layer("fc_norm", SIZE) | _layer("head", 5, SIZE), seed)
    _write_folder(folder, {"model_type": "eat", "max_length": 64}, {f"model.{k}": v for k, v in weights.items()})


def write_ced(folder, seed=0):
    shapes = _blocks() | _layer("patch_embed.proj", SIZE, 1, 16, 16) | _layer("norm", SIZE) | _layer("init_bn", 64)
    weights = _random(shapes | {"time_pos_embed": (1, SIZE, 1, 63), "freq_pos_embed": (1, SIZE, 4, 1)}, seed) | {
        "init_bn.running_mean": np.linspace(0, -20, 64, dtype=np.float32),
        "init_bn.running_var": np.full(64, 300, np.float32),
        "init_bn.num_batches_tracked": np.array(1),
    }
    head = _random(_layer("outputlayer.1", 5, SIZE), seed)
    _write_folder(folder, {"model_type": "ced"}, {f"encoder.{k}": v for k, v in weights.items()} | head)


def write_beats(path, seed=0):
    import torch

    config = {
        "input_patch_size": 16,
        "embed_dim": 24,
        "encoder_layers": LAYERS,
        "encoder_embed_dim": SIZE,
        "encoder_ffn_embed_dim": 48,
        "encoder_attention_heads": HEADS,
        "deep_norm": True,
        "conv_pos": 8,
        "conv_pos_groups": 4,
        "relative_position_embedding": True,
        "num_buckets": 16,
        "max_distance": 20,
        "gru_rel_pos": True,
    }
    shapes = {"patch_embedding.weight": (24, 1, 16, 16), "table": (16, HEADS), "encoder.pos_conv.0.bias": (SIZE,)}
    shapes |= {"encoder.pos_conv.0.weight_g": (1, 1, 8), "encoder.pos_conv.0.weight_v": (SIZE, SIZE // 4, 8)}
    shapes |= _layer("layer_norm", 24) | _layer("post_extract_proj", SIZE, 24) | _layer("encoder.layer_norm", SIZE)
    layers = [f"encoder.layers.{number}" for number in range(LAYERS)]
    for layer in layers:
        for projection in ("q", "k", "v", "out"):
            shapes |= _layer(f"{layer}.self_attn.{projection}_proj", SIZE, SIZE)
        shapes |= _layer(f"{layer}.self_attn.grep_linear", 8, SIZE // HEADS)
        shapes |= {f"{layer}.self_attn.grep_a": (1, HEADS, 1, 1)}
        shapes |= _layer(f"{layer}.fc1", 48, SIZE) | _layer(f"{layer}.fc2", SIZE, 48)
        shapes |= _layer(f"{layer}.self_attn_layer_norm", SIZE) | _layer(f"{layer}.final_layer_norm", SIZE)
    weights = {name: torch.from_numpy(array) for name, array in _random(shapes, seed).items()}
    table = weights.pop("table")
    weights |= {f"{layer}.self_attn.relative_attention_bias.weight": table for layer in layers}
    torch.save({"cfg": config, "model": weights}, path)
