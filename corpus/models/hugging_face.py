"""Models from transformers, which run on tf_keras."""

import importlib
from collections.abc import Callable, Mapping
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

_SPECIAL = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "vocab_size": VOCABULARY}
_LAYER = {
    "num_hidden_layers": 1,
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "intermediate_size": INNER_WIDTH,
}
_TEXT = {**_SPECIAL, **_LAYER, "max_position_embeddings": POSITIONS}
_GPT = {**_SPECIAL, "n_layer": 1, "n_embd": WIDTH, "n_head": HEADS, "n_positions": POSITIONS}
_SEQ2SEQ = {
    **_SPECIAL,
    "d_model": WIDTH,
    "decoder_start_token_id": 1,
    **{
        f"{side}_{option}": value
        for side in ("encoder", "decoder")
        for option, value in (("layers", 1), ("attention_heads", HEADS), ("ffn_dim", INNER_WIDTH))
    },
}
_T5 = {
    **_SPECIAL,
    "d_model": WIDTH,
    "d_kv": HEAD_SIZE,
    "d_ff": INNER_WIDTH,
    "num_layers": 1,
    "num_heads": HEADS,
    "decoder_start_token_id": 0,
}

_TOKENS = {"input_ids": ids("b t"), "attention_mask": mask("b t")}
_DECODER = {"decoder_input_ids": ids("b s")}
# A traced generation loop needs to know the prompt's length.
_PROMPT = {"input_ids": ids("b 7"), "attention_mask": mask("b 7")}
_PIXELS = {"pixel_values": floats("b 3 32 32")}


def _forward(model: Any, inputs: Tensors, training: bool = False) -> Any:
    return model(**inputs, training=training, return_dict=False)


def _entry(
    name: str,
    model: str,
    inputs: Mapping[str, Input],
    decode: Callable[[Any, Tensors], Any] | None = None,
    **options: Any,
) -> Entry:
    def build() -> Any:
        kind = getattr(importlib.import_module("transformers"), model)
        return kind(kind.config_class(**options))

    return Entry(f"transformers/{name}", build, inputs, _forward, decode)


def _generate(**options: Any) -> Callable[[Any, Tensors], Any]:
    def generate(model: Any, inputs: Tensors) -> Any:
        prompt = {name: inputs[name] for name in _PROMPT}
        return model.generate(**prompt, max_new_tokens=4, **options)

    return generate


ENTRIES = (
    _entry("bert", "TFBertForMaskedLM", _TOKENS, **_TEXT),
    _entry("convbert", "TFConvBertModel", _TOKENS, embedding_size=10, conv_kernel_size=3, **_TEXT),
    _entry(
        "deberta_v2",
        "TFDebertaV2Model",
        _TOKENS,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["c2p", "p2c"],
        **_TEXT,
    ),
    _entry(
        "distilbert",
        "TFDistilBertForSequenceClassification",
        _TOKENS,
        **_SPECIAL,
        n_layers=1,
        dim=WIDTH,
        n_heads=HEADS,
        hidden_dim=INNER_WIDTH,
    ),
    _entry("gptj", "TFGPTJModel", _TOKENS, rotary_dim=4, **_GPT),
    _entry("longformer", "TFLongformerModel", _TOKENS, attention_window=4, **_TEXT),
    _entry("mistral", "TFMistralModel", _TOKENS, num_key_value_heads=1, **_TEXT),
    _entry("roformer", "TFRoFormerModel", _TOKENS, **_TEXT),
    _entry(
        "xlnet",
        "TFXLNetModel",
        _TOKENS,
        **_SPECIAL,
        n_layer=1,
        d_model=WIDTH,
        n_head=HEADS,
        d_inner=INNER_WIDTH,
    ),
    _entry(
        "bart", "TFBartModel", _TOKENS | _DECODER, max_position_embeddings=POSITIONS, **_SEQ2SEQ
    ),
    _entry("gpt2-generate-greedy", "TFGPT2LMHeadModel", _PROMPT, _generate(), **_GPT),
    _entry(
        "t5-generate-beam",
        "TFT5ForConditionalGeneration",
        # Its beam search needs to know the batch's size too, but not the encoder's length.
        {"input_ids": ids("3 t"), "attention_mask": mask("3 t"), "decoder_input_ids": ids("3 s")},
        _generate(num_beams=2),
        **_T5,
    ),
    _entry("vit", "TFViTForImageClassification", _PIXELS, image_size=32, patch_size=8, **_LAYER),
    _entry(
        "swin",
        "TFSwinModel",
        _PIXELS,
        image_size=32,
        embed_dim=WIDTH,
        depths=[2],
        num_heads=[HEADS],
        window_size=4,
    ),
    _entry(
        "segformer",
        "TFSegformerForSemanticSegmentation",
        {"pixel_values": floats("b 3 h w")},
        num_encoder_blocks=2,
        depths=[1, 1],
        sr_ratios=[2, 1],
        hidden_sizes=[WIDTH, INNER_WIDTH],
        num_attention_heads=[HEADS, HEADS],
        decoder_hidden_size=10,
    ),
    _entry(
        "convnext_v2",
        "TFConvNextV2Model",
        {"pixel_values": floats("b 3 h w")},
        num_stages=2,
        depths=[1, 1],
        hidden_sizes=[10, WIDTH],
    ),
    _entry(
        "clip",
        "TFCLIPModel",
        _TOKENS | _PIXELS,
        text_config=_TEXT,
        vision_config={**_LAYER, "image_size": 32, "patch_size": 16},
        projection_dim=10,
    ),
    _entry(
        "wav2vec2",
        "TFWav2Vec2Model",
        {"input_values": floats("b n"), "attention_mask": mask("b n")},
        conv_dim=[10, 10],
        conv_stride=[10, 10],
        conv_kernel=[20, 10],
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
        apply_spec_augment=False,
        **_TEXT,
    ),
    _entry(
        "whisper",
        "TFWhisperModel",
        {"input_features": floats("b 10 18"), **_DECODER},
        num_mel_bins=10,
        max_source_positions=9,
        max_target_positions=POSITIONS,
        **_SEQ2SEQ,
    ),
)
