"""Scenarios that are data: a TOML file, a built-in document, or a bare graph with default settings."""

import dataclasses
import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..core.errors import unknown
from .documents import Document, naming, read_document, value_at, with_value
from .scenario import RUN_KEYS, Parameter, Scenario
from .schema import OTHERS, ScenarioTable, check_scenario

if TYPE_CHECKING:
    from ..graphs.graph import Graph
    from .families.family import ModelRecipe

_RULE_TABLES = {"adaptive": "adaptive", "hidden_markov": "hidden-markov", "partial_sharing": "partial-sharing"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class FileScenario(Scenario):
    """A scenario in the schema of scenario files. Beside its parameters, any dotted key can be given a value.

    Attributes:
        source: The document, or a function that writes it from the parameters that have no key.
        keys: The dotted key that each parameter stands for.
        text: The file as it was written, with its comments.
        path: The file, whose folder the names of other files start from.
        graph: The graph, if it was given from outside the document.
        origin: The keys of the ``[graph]`` table that would read ``graph`` from its files.
        checksums: If given, what each data file must hold when it is read. Later edits to it are then ignored.
    """

    source: Document | Callable[..., Document]
    keys: Mapping[str, str]
    text: str | None = None
    path: Path | None = None
    graph: "Graph | None" = None
    origin: Mapping[str, object] = dataclasses.field(default_factory=dict)
    checksums: Mapping[str, str] | None = None
    # Shared by the copies that with_values makes, so that a sweep or a slider does not read the files again.
    _last_read: dict[str, tuple[object, Any]] = dataclasses.field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(
        cls,
        name: str,
        source: Document | Callable[..., Document],
        parameters: Mapping[str, Parameter] | None = None,
        **details: Any,
    ) -> "FileScenario":
        """Check a document and return its scenario. ``parameters`` are the arguments of a function that writes one."""
        own = dict(parameters or {})
        document = source(**{key: own[key].default for key in own}) if callable(source) else source
        with naming(name):
            spec = check_scenario(document)
            for table in _RULE_TABLES.keys() & document.keys() if "rule" not in document else ():
                raise ValueError(f'[{table}] has no effect unless the file also says rule = "{_RULE_TABLES[table]}".')
            keys, declared = _declared_parameters(spec, document)
        return cls(
            name=name,
            description=spec.description,
            parameters=own | declared,
            steps=spec.steps,
            seed=spec.seed,
            ensemble=True,
            source=source,
            keys=keys,
            **details,
        )

    @cached_property
    def document(self) -> Document:
        """The file's content, with every value that has been given."""
        own = {name: parameter.default for name, parameter in self.parameters.items() if name not in self.keys}
        document = self.source(**own) if callable(self.source) else self.source
        for name, value in self.settings.items():
            if name not in own:
                if self.keys.get(name, name).startswith("truth.") and not isinstance(document.get("truth", {}), dict):
                    document = document | {"truth": {OTHERS: document["truth"]}}
                document = with_value(document, self.keys.get(name, name), value)
        return document | {"steps": self.steps, "seed": self.seed}

    @cached_property
    def spec(self) -> ScenarioTable:
        """The document, checked."""
        return check_scenario(self.document)

    def with_values(self, values: Mapping[str, object]) -> Self:
        """Return this scenario with other values for some of its parameters or dotted keys."""
        with naming(self.name):
            changed = super().with_values(values)
            spec, document = changed.spec, changed.document
            if not values.keys() - {*self.parameters, *RUN_KEYS}:
                return changed
            # A dotted key may be one that a parameter stands for.
            _, declared = _declared_parameters(spec, document)
        return dataclasses.replace(changed, parameters={**changed.parameters, **declared})

    def _check(self, name: str, value: object) -> object:
        if self.keys.get(name, name if name not in self.parameters else None) != name:
            return self.parameters[name].check(name, value)
        # The schema checks its own keys; a range on one only bounds the app's slider.
        fields = type(self.spec).model_fields
        if name.partition(".")[0] not in fields:
            raise unknown("parameter", name.partition(".")[0], list(dict.fromkeys([*self.parameters, *fields])))
        return value

    def to_toml(self) -> str:
        """Return the text of a file that gives this scenario."""
        import tomli_w

        unchanged = isinstance(self.source, dict) and self.document == {"steps": 100, "seed": 0} | self.source
        return self.text if self.text and unchanged else tomli_w.dumps(self.document)

    def to_portable_toml(self) -> str:
        """Return the text of a file that gives this scenario from any folder, since it names its data files in full."""
        import tomli_w

        document = self.document | {"graph": {**self.origin, **self.document["graph"]}}
        named = {"graph.file": self.spec.graph.file, "graph.nodes": self.spec.graph.nodes, **self.spec.table_files()}
        for key, name in named.items():
            if name:
                document = with_value(document, key, str((self._folder / name).absolute()))
        return tomli_w.dumps(document)

    def definition(self) -> dict[str, object]:
        """Return the document, less what does not affect the model."""
        left_out = ("description", "parameters", *RUN_KEYS)
        definition = {key: value for key, value in self.document.items() if key not in left_out}
        if self.graph:
            import joblib

            definition["given_graph"] = joblib.hash((self.graph.nodes, self.graph.adjacency, self.graph.attributes))
        # Groups take their nodes in the order in which they are written.
        order = [*(self.spec.graph.senders or ()), *self.spec.graph.receivers]
        return definition | {"parameters": dict(self.keys), "group_order": order}

    def inputs(self) -> dict[str, Path]:
        """Return the data files that the model is built from."""
        return {name: self._folder / name for name in self.spec.files()}

    def pinned(self, checksums: Mapping[str, str]) -> Self:
        """Return this scenario, held to the contents of its ``inputs`` that have these checksums."""
        return dataclasses.replace(self, checksums=checksums)

    @property
    def _folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def recipe(self) -> "ModelRecipe[Any, Any]":
        """Return what builds the model, having read the graph and any other tables."""
        from .families import MODEL_FAMILIES
        from .families.family import ModelRecipe

        spec, tables = self.spec, {}
        with naming(f"{self.name}: in graph"):
            graph = self._read_once("graph", spec.graph.model_dump_json(), self._read_graph)
        for key, name in spec.table_files().items():
            from .networks import read_numbers

            with naming(f"{self.name}: in {key}"):
                tables[key] = self._read_once(key, name, partial(read_numbers, self._folder / name))
        return ModelRecipe(self.name, MODEL_FAMILIES[spec.model], spec, graph, tables)

    def _read_once(self, kind: str, description: str, read: Callable[[], Any]) -> Any:
        stamps = self._stamps()
        wanted = description, self.checksums or stamps
        version, value = self._last_read.get(kind, (None, None))
        if version != wanted:
            try:
                value = read()
            finally:
                self._require_pinned(stamps)
            self._last_read[kind] = wanted, value
        return value

    def _stamps(self) -> dict[str, tuple[int, int]]:
        found = {name: path.stat() for name, path in self.inputs().items() if path.is_file()}
        return {name: (status.st_mtime_ns, status.st_size) for name, status in found.items()}

    def _require_pinned(self, stamps: Mapping[str, tuple[int, int]]) -> None:
        """Refuse what was just read if a file is not the pinned one, or was written to meanwhile."""
        if not self.checksums:
            return
        for name, path in self.inputs().items():
            if not path.is_file() or checksum(path) != self.checksums[name] or self._stamps()[name] != stamps.get(name):
                raise ValueError(f"{name} has changed since the study began. Put it back, and run the study again.")

    def _read_graph(self) -> "Graph":
        from .networks import build_graph

        graph = build_graph(self.spec.graph, self._folder, self.graph)
        if self.spec.graph.file:
            logging.getLogger(__name__).info(graph.report)
        return graph


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _declared_parameters(spec: ScenarioTable, document: Document) -> tuple[dict[str, str], dict[str, Parameter]]:
    """Return the key of each parameter, and the parameters: the file's own, then those of its family."""
    keys, parameters = {}, {}
    for name, table in spec.parameters.items():
        with naming(f"in parameters.{name}"):
            if name in (*RUN_KEYS, "rng", "collect_every") or (
                table.key not in (None, name) and name in type(spec).model_fields
            ):
                raise ValueError("That name is taken by a key of the file. Choose another.")
            keys[name] = table.key or name
            default = _default(spec, document, keys[name])
        choices = None if table.choices is None else tuple(table.choices)
        parameters[name] = Parameter(default, table.help, table.low, table.high, table.step, choices)
    for name, parameter in spec.family_parameters().items():
        keys.setdefault(name, name)
        parameters.setdefault(name, parameter)
    return keys, parameters


def _default(spec: ScenarioTable, document: Document, key: str) -> object:
    """Return the value at a key as the schema reads it, so that a weight written as 1 can still become 0.5."""
    checked = spec.model_dump(exclude_none=True)
    for name in ("likelihood", "truth"):
        if list(checked.get(name, ())) == [OTHERS] and OTHERS not in str(document.get(name)):
            checked[name] = checked[name][OTHERS]
    default = value_at(checked, key)
    if isinstance(default, dict | list):
        raise ValueError(f"A parameter stands for a single value, but {key} holds several.")
    return default


def read_scenario(path: Path) -> FileScenario:
    """Return the scenario in a TOML file."""
    document, text = read_document(path)
    return FileScenario.of(path.name, document, text=text, path=path.absolute())


def describe_means(hypotheses: Sequence[object], means: Sequence[object]) -> str:
    """Return the description of a bare graph's scenario."""
    claims = ", ".join(f"{mean} under {hypothesis}" for hypothesis, mean in zip(hypotheses, means, strict=False))
    return f"Observations have the mean {claims}."


def graph_scenario(graph: "Graph", name: str, origin: Mapping[str, object] | None = None) -> FileScenario:
    """Return social learning on a graph, with three Gaussian hypotheses and a random truth for each sender."""
    document = {
        "description": describe_means("ABC", (-1, 0, 1)),
        "steps": 1000,
        "hypotheses": ["A", "B", "C"],
        "likelihood": {"mean": [-1, 0, 1], "sd": 1},
        "truth_seed": 0,
        "graph": {},
        "parameters": {
            "noise": {"key": "likelihood.sd", "low": 0.1, "high": 10, "step": 0.1, "help": "Observations' spread"},
            "truth_seed": {"low": 0, "high": 20, "help": "Which random truths are drawn"},
        },
    }
    return FileScenario.of(name, document, graph=graph, origin=origin or {})
