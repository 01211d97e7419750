"""What inference needs of a model. `TrainingState` implements it."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from ..gpu import Context, Device
from ..layers.network import Network
from ..plans.parameters import Parameters


class WeightSource(Protocol):
    network: Network
    context: Context | None
    #: The tensors that are not trained, by name.
    fixed: Mapping[str, np.ndarray]

    @property
    def device(self) -> Device: ...

    @property
    def parameters(self) -> Parameters: ...

    def pack_constants(self) -> np.ndarray: ...
