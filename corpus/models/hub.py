"""Models from keras-hub."""

import importlib
from collections.abc import Mapping
from typing import Any

from corpus.entries import (
    HEAD_SIZE,
    HEADS,
    INNER_WIDTH,
    POSITIONS,
    VOCABULARY,
    WIDTH,
    Entry,
    Input,
    Tensors,
    floats,
    ids,
    mask,
)

_LAYER = {"num_layers": 1, "hidden_dim": WIDTH, "intermediate_dim": INNER_WIDTH}
_WORDS = {**_LAYER, "vocabulary_size": VOCABULARY}
_TEXT = {**_WORDS, "num_heads": HEADS}
_LEARNED = {**_TEXT, "max_sequence_length": POSITIONS}
_GROUPED = {**_WORDS, "num_query_heads": HEADS, "num_key_value_heads": 1}

_TOKENS = {"token_ids": ids("b t"), "padding_mask": mask("b t")}
_SEGMENTS = {"token_ids": ids("b t"), "segment_ids": ids("b t", 0, 2)}
_PROMPT = {"token_ids": ids("b t"), "padding_mask": mask("b t", "bool")}
_ENCODER = {"encoder_token_ids": ids("b s"), "encoder_padding_mask": mask("b s", "bool")}
_DECODER = {"decoder_token_ids": ids("b t"), "decoder_padding_mask": mask("b t", "bool")}


def _make(name: str, *args: Any, **options: Any) -> Any:
    return getattr(importlib.import_module("keras_hub").models, name)(*args, **options)


def _backbone(name: str, inputs: Mapping[str, Input], **options: Any) -> Entry:
    return Entry(f"hub/{name.lower()}", lambda: _make(f"{name}Backbone", **options), inputs)


def _on_images(model: Any, inputs: Tensors, training: bool = False) -> Any:
    return model(inputs["images"], training=training)


def _vision(name: str, axes: str, **options: Any) -> Entry:
    images = floats(axes)
    return Entry(
        f"hub/{name.lower()}",
        lambda: _make(f"{name}Backbone", image_shape=tuple(images.shape[1:]), **options),
        {"images": images},
        _on_images,
    )


def _generator(
    name: str, task: str, sampler: str, inputs: Mapping[str, Input], **options: Any
) -> Entry:
    def build() -> Any:
        model = _make(name + task, _make(f"{name}Backbone", **options), preprocessor=None)
        model.compile(sampler=sampler)
        return model

    return Entry(
        f"hub/{name.lower()}-generate-{sampler}",
        build,
        inputs,
        decode=lambda model, inputs: model.generate_step(inputs, stop_token_ids=(2,)),
    )


def _clip() -> Any:
    layer = {**_LAYER, "num_heads": HEADS}
    vision = _make("CLIPVisionEncoder", patch_size=8, image_shape=(32, 32, 3), **layer)
    text = _make("CLIPTextEncoder", embedding_dim=WIDTH, **_LEARNED)
    return _make("CLIPBackbone", vision, text, projection_dim=10)


def _retinanet() -> Any:
    encoder = _make("ResNetBackbone", [64], [3], [64, 6, 10], [1, 1, 1], [1, 2, 2], "basic_block")
    backbone = _make("RetinaNetBackbone", encoder, min_level=3, max_level=4, use_p5=False)
    return _make("RetinaNetObjectDetector", backbone, num_classes=5, pre_logits_num_conv_layers=1)


def _detect(model: Any, inputs: Tensors) -> Any:
    return model.decode_predictions(_on_images(model, inputs), inputs["images"])


ENTRIES = (
    _backbone("Albert", _TOKENS | _SEGMENTS, embedding_dim=10, **_LEARNED),
    _backbone("Bert", _TOKENS | _SEGMENTS, **_LEARNED),
    _backbone("Bloom", _TOKENS, **_TEXT),
    _backbone("DebertaV3", _TOKENS, bucket_size=8, **_LEARNED),
    _backbone("Falcon", _TOKENS, num_attention_heads=HEADS, **_WORDS),
    _backbone("FNet", _SEGMENTS, max_sequence_length=POSITIONS, **_WORDS),
    _backbone("Gemma", _TOKENS, head_dim=HEAD_SIZE, **_GROUPED),
    _backbone("GPTNeoX", _TOKENS, rotary_percentage=0.7, **_TEXT),
    _backbone("Mistral", _TOKENS, sliding_window=4, **_GROUPED),
    _backbone("Mixtral", _TOKENS, num_experts=4, **_GROUPED),
    _backbone("T5", _ENCODER | _DECODER, **_TEXT),
    _backbone("XLNet", _TOKENS | _SEGMENTS, **_TEXT),
    _backbone(
        "Whisper",
        {"encoder_features": floats("b s 10"), **_DECODER},
        num_mels=10,
        max_encoder_sequence_length=POSITIONS,
        max_decoder_sequence_length=POSITIONS,
        **_TEXT,
    ),
    _generator("GPT2", "CausalLM", "greedy", _PROMPT, **_LEARNED),
    _generator("Llama", "CausalLM", "beam", _PROMPT, **_GROUPED),
    _generator("Bart", "Seq2SeqLM", "contrastive", _ENCODER | _DECODER, **_LEARNED),
    _vision(
        "ViT",
        "b 32 64 3",
        patch_size=16,
        num_layers=1,
        num_heads=HEADS,
        hidden_dim=WIDTH,
        mlp_dim=INNER_WIDTH,
    ),
    _vision(
        "SwinTransformer",
        "b 32 32 3",
        embed_dim=WIDTH,
        depths=[2],
        num_heads=[HEADS],
        window_size=4,
    ),
    _vision(
        "MiT",
        "b 32 32 3",
        num_layers=1,
        layerwise_depths=[1],
        layerwise_num_heads=[HEADS],
        layerwise_sr_ratios=[2],
        layerwise_patch_sizes=[7],
        layerwise_strides=[4],
        hidden_dims=[WIDTH],
        max_drop_path_rate=0.1,
    ),
    _vision(
        "ViTDet",
        "b 32 32 3",
        hidden_size=WIDTH,
        num_layers=2,
        intermediate_dim=INNER_WIDTH,
        num_heads=HEADS,
        global_attention_layer_indices=[1],
        patch_size=8,
        num_output_channels=10,
        window_size=3,
    ),
    Entry("hub/clip", _clip, {"images": floats("b 32 32 3"), "token_ids": ids("b t")}),
    Entry("hub/retinanet", _retinanet, {"images": floats("b h w 3")}, _on_images),
    # Its anchors, and its suppression of overlapping boxes, need to know every size.
    Entry("hub/retinanet-detect", _retinanet, {"images": floats("3 32 64 3")}, _on_images, _detect),
)
