"""Exceptions specific to training on a GPU."""


class ContextError(RuntimeError):
    """OpenGL is missing or unusable, or an OpenGL operation failed."""


class ShaderError(ContextError):
    """A shader failed to compile. The arguments are the driver's log and the numbered source."""

    def __str__(self) -> str:
        return "\n\n".join(reversed(self.args))


class DivergedError(ArithmeticError):
    """Training diverged. The model has been restored to its last valid weights."""
