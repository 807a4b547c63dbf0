"""Every temporal stack. Any of them can be a model's back end, or the encoder of one front end."""

from typing import Annotated

from lipread.models.backends.conformer import ConformerSettings
from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.backends.dense import DenseSettings
from lipread.models.backends.dense_tcn import DenseTcnSettings
from lipread.models.backends.recurrent import RecurrentSettings
from lipread.models.backends.transformer import TransformerSettings
from lipread.models.custom import ByKind, CustomBackendSettings

Backend = Annotated[
    ConformerSettings
    | ConvolutionSettings
    | DenseSettings
    | DenseTcnSettings
    | RecurrentSettings
    | TransformerSettings
    | CustomBackendSettings,
    ByKind(),
]
