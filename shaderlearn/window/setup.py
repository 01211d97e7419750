"""The window's initial state: a model with its data, a preset, or a table file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model import Sequential
from .presets import Preset
from .problem import Problem
from .scheduler import DEFAULT_SPEED

if TYPE_CHECKING:
    from ..tables import Prepared


class TableFile(NamedTuple):
    path: Path
    columns: list[str]
    #: Keyword arguments for `tables.prepare`.
    options: dict[str, Any]
    #: None until a valid target column has been selected.
    prepared: Prepared | None = None


class Setup(NamedTuple):
    model: Sequential
    problem: Problem
    batch_size: int | None
    speed: float
    preset: Preset | None = None
    table: TableFile | None = None

    @classmethod
    def from_preset(cls, preset: Preset, seed: int) -> Setup:
        model = preset.create_model(seed)
        return cls(model, preset.create_problem(model), preset.batch_size, preset.speed, preset)

    @classmethod
    def from_table(
        cls, path: Path, table: Prepared, model: Sequential, options: dict[str, Any]
    ) -> Setup:
        from ..tables import get_batch_size

        problem = Problem.from_data(
            model,
            table.X,
            table.y,
            table.held_out,
            title=path.name,
            input_names=table.input_names,
            class_names=table.class_names,
            target_name=table.target,
            target_scaling=(table.target_mean, table.target_std),
        )
        file = TableFile(path, table.columns, options, table)
        return cls(model, problem, get_batch_size(table), DEFAULT_SPEED, table=file)

    @classmethod
    def from_file(cls, path: Path, target: str | None, seed: int, options: dict[str, Any]) -> Setup:
        from ..tables import create_network, prepare

        table = prepare(path, target, seed, **options)
        return cls.from_table(path, table, create_network(table, seed), options)
