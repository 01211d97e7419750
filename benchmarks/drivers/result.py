"""The measurements of one job, as the worker process returns them."""

from dataclasses import dataclass, field

from .spy import Shader


@dataclass
class Result:
    """Times are CPU seconds. A shader that jobs share counts in full for each."""

    #: The shaders of each operation, such as "step", "predict many" or "render field".
    shaders: dict[str, set[Shader]] = field(default_factory=dict)
    plan: str = ""
    draws_per_step: float = 0.0
    seconds_per_step: float = 0.0
    faults: list[str] = field(default_factory=list)

    @property
    def max_spills(self) -> int:
        return max((count for shader in self.get_shaders("") for count in shader.spills), default=0)

    def get_shaders(self, *prefixes: str) -> set[Shader]:
        """The shaders of the operations whose names start with one of `prefixes`."""
        return {
            shader
            for operation, shaders in self.shaders.items()
            if operation.startswith(prefixes)
            for shader in shaders
        }
