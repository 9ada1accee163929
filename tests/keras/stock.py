"""Every stock layer, loss and metric: how to make it, and the shapes that Keras documents for it.

The shapes are specs, written from Keras's manual and not from our rules. A layer without a rule
stands under the reason why it needs none, which the sweep then puts to the test.
"""
# ruff: noqa: E501

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    specs: str  # one for each tensor, with commas between
    arguments: tuple | Callable = ()  # of the constructor, or a function of the `layers` module
    call: Callable = lambda layer, x: layer(x, training=True)
    dtype: str = "float32"


def listed(layer, *inputs):
    return layer(list(inputs))


def masked(layer, x, mask):
    return layer(x, mask=mask > 0, training=True)


def stepped(layer, x, *states):
    return layer(x, list(states))


def recurred(layer, x, mask, *states):
    return layer(x, mask=mask > 0, initial_state=list(states))


def attended(layer, query, value, key, query_mask, value_mask):
    return layer([query, value, key], mask=[query_mask > 0, value_mask > 0])


def headed(layer, query, value, key, mask, *others):
    names = ["value_mask", "key_mask"] if type(layer).__module__.startswith("keras") else []
    masks = {name: one > 0 for name, one in zip(names, others, strict=False)}
    return layer(query, value, key, attention_mask=mask > 0, **masks)


def labelled(layer, images, labels):
    return layer({"images": images, "labels": labels}, training=True)["labels"]


def each(names, row):
    return dict.fromkeys(names.split(), row)


def by_rank(name, row):
    """`row` takes a rank, and a function that gives that many axes with a bound."""

    def axes(rank):
        return lambda bound="": " ".join(f"{axis}{bound}" for axis in "hwd"[:rank])

    return {name.format(rank): row(axes(rank), rank) for rank in (1, 2, 3)}


IMAGE = "b h w c"
HEADS = "b t 4, b s 3, b s 2, #b #t #s, b s, b s"
WITH_A_RULE = {
    **by_rank("Conv{}D", lambda axes, _: Row(f"b {axes('>=2')} 3", (2, 2))),
    **by_rank("SeparableConv{}D", lambda axes, _: Row(f"b {axes('>=2')} 3", (2, 2))),
    **by_rank("DepthwiseConv{}D", lambda axes, _: Row(f"b {axes('>=2')} 3", (2,))),
    **by_rank("MaxPooling{}D", lambda axes, _: Row(f"b {axes('>=2')} c", (2,))),
    **by_rank("AveragePooling{}D", lambda axes, _: Row(f"b {axes('>=2')} c", (2,))),
    **by_rank("Cropping{}D", lambda axes, _: Row(f"b {axes('>2')} c", (1,))),
    **by_rank("LocallyConnected{}D", lambda _, n: Row(f"b {'4 ' * n}3", (2, 2))),
    **by_rank("ConvLSTM{}D", lambda _, n: Row(f"b t {'3 ' * n}4, b t, b {'2 ' * n}3, b {'2 ' * n}3", (3, 2), recurred)),
    **by_rank("GlobalAveragePooling{}D", lambda axes, n: Row(f"b {axes()} c") if n > 1 else Row("b t c, b t", (), masked)),
    **by_rank("SpatialDropout{}D", lambda axes, _: Row(f"b {axes()} c", (0.5,))),
    "STFTSpectrogram": Row("b t>=4 c", lambda L: L.STFTSpectrogram("real", 4, 2, window=None)),
    **each("LayerNormalization RMSNormalization", Row("b t 4")),
    "Normalization": Row("b t 3", lambda L: L.Normalization(mean=[0.0] * 3, variance=[1.0] * 3)),
    "BatchNormalization": Row("b t 4, b t", (), masked),
    "GroupNormalization": Row("b t 4", (2,)),
    "PReLU": Row("b t 4", lambda L: L.PReLU(shared_axes=[1])),
    "Dropout": Row("b t 4", (0.5, (None, 1, 4))),
    "Rescaling": Row("b t 3", ([1.0, 2.0, 3.0],)),
    "EinsumDense": Row("b 3 4", ("abc,cd->abd", (3, 2), None, "bd")),
    **each("Embedding ReversibleEmbedding", Row("b t", (5, 2), dtype="int32")),
    "CategoryEncoding": Row("b t, b t", (5, "count"), lambda layer, x, w: layer(x, count_weights=w), "int32"),
    "TimeDistributed": Row("b t 4, b t", lambda L: L.TimeDistributed(L.BatchNormalization()), masked),
    "Softmax": Row("b t, #b #t", (), masked),
    **each("Add Subtract Multiply Average Maximum Minimum", Row("b #t #d, b #t #d", (), listed)),
    "Dot": Row("b t d, b s d", (2,), listed),
    "HashedCrossing": Row("b, b", (5,), listed, "int32"),
    **each("SimpleRNNCell GRUCell", Row("b 4, b 3", (3,), stepped)),
    "LSTMCell": Row("b 4, b 3, b 3", (3,), stepped),
    **each("SimpleRNN GRU", Row("b t 4, b t, b 3", (3,), recurred)),
    "LSTM": Row("b t 4, b t, b 3, b 3", (3,), recurred),
    "RNN": Row("b t 4, b t, b 3, b 2", lambda L: L.RNN([L.GRUCell(3), L.GRUCell(2)]), recurred),
    "Bidirectional": Row("b t 4, b t, b 3, b 3", lambda L: L.Bidirectional(L.GRU(3)), recurred),
    "Attention": Row("b t d, b s e, b s d, b t, b s", (), attended),
    "AdditiveAttention": Row("b t 4, b s e, b s 4, b t, b s", (), attended),
    "MultiHeadAttention": Row(HEADS, (2, 2), headed),
    "GroupedQueryAttention": Row(HEADS, (2, 2, 1), headed),
    **each("MixUp CutMix", Row(f"{IMAGE}, b k", (), labelled)),
}  # fmt: skip

# In Keras 3 these share the rule of MixUp, for labels. Their images need none.
IMAGE_LAYERS = {
    **each("AutoContrast Equalization RandomFlip RandomInvert RandomErasing Solarization RandomShear RandomPerspective RandomGaussianBlur RandomElasticTransform", Row(IMAGE)),
    **each("RandomBrightness RandomContrast RandomRotation RandomZoom RandomSharpness RandomHeight RandomWidth", Row(IMAGE, (0.1,))),
    **each("CenterCrop RandomCrop Resizing", Row(IMAGE, (2, 2))),
    "RandomTranslation": Row(IMAGE, (0.1, 0.1)),
    "RandomPosterization": Row(IMAGE, (4,)),
    "ContrastLimitedAdaptiveHistogramEqualization": Row(IMAGE, ((0, 255), 4.0, (1, 1))),
    **each("RandomHue RandomSaturation", Row("b h w 3", (0.5,))),
    **each("RandomColorDegeneration RandomGrayscale", Row("b h w #3", (0.5,))),
    **each("RandomColorJitter Mosaic", Row(IMAGE)),
    "MaxNumBoundingBoxes": Row(IMAGE, (2,)),
    "AugMix": Row(IMAGE, ((0, 255), 1, 1, 0.3, 1.0, False)),
    "RandAugment": Row(IMAGE, ((0, 255), 1)),
}  # fmt: skip

ANY_SIZE = "Every size is valid."
REFUSES = "Its InputSpec, its own code or a kernel refuses each wrong size."
WRAPS = "It only calls other layers, each of which is enforced."
NOT_OURS = "It runs the user's code or another framework's, or is only a base class."
WITH_NO_RULE = {
    ANY_SIZE: {
        **each("ELU LeakyReLU ReLU ThresholdedReLU Identity Masking UnitNormalization ActivityRegularization Flatten", Row("b t c")),
        **each("GaussianDropout GaussianNoise AlphaDropout", Row("b t c", (0.5,))),
        "Activation": Row("b t c", ("relu",)),
        "Permute": Row("b t c", ((2, 1),)),
        "RepeatVector": Row("b c", (2,)),
        "Discretization": Row("b t", ([0.0],)),
        "Hashing": Row("b t", (3,), lambda layer, x: layer(x), "int32"),
        "IntegerLookup": Row("b t", lambda L: L.IntegerLookup(vocabulary=[1, 2]), dtype="int64"),
        "StringLookup": Row("b t", lambda L: L.StringLookup(vocabulary=["1"]), dtype="string"),
        "TextVectorization": Row("b", lambda L: L.TextVectorization(vocabulary=["1"]), dtype="string"),
        "MelSpectrogram": Row("b t", lambda L: L.MelSpectrogram(2, 1, num_mel_bins=2)),
        **by_rank("GlobalMaxPooling{}D", lambda axes, _: Row(f"b {axes()} c")),
        **by_rank("UpSampling{}D", lambda axes, _: Row(f"b {axes()} c")),
        **by_rank("ZeroPadding{}D", lambda axes, _: Row(f"b {axes()} c")),
        **by_rank("AdaptiveMaxPooling{}D", lambda axes, _: Row(f"b {axes()} c", (2,))),
        **by_rank("AdaptiveAveragePooling{}D", lambda axes, _: Row(f"b {axes()} c", (2,))),
    },
    REFUSES: {
        **each("Dense TernaryDense", Row("b t 4", (2,))),
        **by_rank("Conv{}DTranspose", lambda axes, _: Row(f"b {axes()} 3", (2, 2))),
        "Concatenate": Row("b t c, b t d", (), listed),
        "Reshape": Row("b 4", ((2, 2),)),
    },
    WRAPS: {
        "StackedRNNCells": Row("b 4, b 3, b 2", lambda L: L.StackedRNNCells([L.GRUCell(3), L.GRUCell(2)]), stepped),
        "SpectralNormalization": Row("b 4", lambda L: L.SpectralNormalization(L.Dense(2))),
        "Pipeline": Row("b 4", lambda L: L.Pipeline([L.LayerNormalization()])),
    },
    NOT_OURS: each("Layer InputLayer Wrapper Lambda AbstractRNNCell DenseFeatures TFSMLayer JaxLayer FlaxLayer TorchModuleWrapper", None),
}  # fmt: skip

# Targets, then outputs. Losses and metrics of one name take the same shapes.
ALIKE, LABELS = Row("b t c, b t c"), Row("b t, b t c")
OBJECTIVES = {
    **each("MeanSquaredError MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredLogarithmicError RootMeanSquaredError Huber LogCosh LogCoshError CosineSimilarity PearsonCorrelation ConcordanceCorrelation", ALIKE),
    **each("Hinge SquaredHinge CategoricalHinge KLDivergence Poisson Dice Tversky BinaryCrossentropy BinaryFocalCrossentropy CategoricalCrossentropy CategoricalFocalCrossentropy", ALIKE),
    **each("Accuracy BinaryAccuracy CategoricalAccuracy TopKCategoricalAccuracy AUC Precision Recall TruePositives TrueNegatives FalsePositives FalseNegatives BinaryIoU", ALIKE),
    **each("PrecisionAtRecall RecallAtPrecision SensitivityAtSpecificity SpecificityAtSensitivity", Row(ALIKE.specs, (0.5,))),
    **each("F1Score FBetaScore R2Score", Row("b c, b c")),
    "MeanRelativeError": Row("b 3, b 3", (np.ones(3, "float32"),)),
    **each("SparseCategoricalCrossentropy SparseCategoricalFocalCrossentropy SparseCategoricalAccuracy SparseTopKCategoricalAccuracy", LABELS),
    "CategoricalGeneralizedCrossEntropy": Row("b, b c"),
    "MeanIoU": Row(ALIKE.specs, (9,)),
    "IoU": Row(ALIKE.specs, (9, [0])),
    "OneHotMeanIoU": Row(ALIKE.specs, (9,)),
    "OneHotIoU": Row(ALIKE.specs, (9, [0])),
    "CTC": Row("b s, b t c"),
    "Circle": Row("b, b d"),
}  # fmt: skip
OBJECTIVES_WITH_NO_RULE = {
    "It takes one tensor, and no target.": ["Mean", "Sum", "MeanTensor"],
    "It has the rule of the function that it wraps.": ["MeanMetricWrapper"],
    "It is only a base class.": ["Loss", "Metric"],
}
