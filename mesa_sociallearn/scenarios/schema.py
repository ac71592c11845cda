"""The keys of a scenario file. Names that depend on the graph are checked when the model is built."""

from typing import Annotated, Any, Literal, Optional, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from ..core.errors import check_choice, listing, look_up, unknown
from ..graphs.options import DIRECTIONS, GraphFormat
from ..tables.options import declared
from .documents import Document, Table, validate
from .scenario import Parameter

RULES = ("log-linear", "linear", "adaptive", "hidden-markov", "partial-sharing", "consensus", "degroot")
#: Each family's required key, then its optional ones.
FAMILIES = {
    "gaussian": ("mean", "sd"),
    "laplace": ("loc", "scale"),
    "poisson": ("rate",),
    "bernoulli": ("p",),
    "categorical": ("probabilities",),
}
TOPOLOGIES = ("lattice", "torus", "random", "star", "complete-bipartite", "path-of-cliques")
#: In a table by node or group, this key stands for everyone who is not named.
OTHERS = "others"

# Each way to give a graph, with the keys that only it takes.
_GRAPH_SOURCES = {
    "file": ("direction", "nodes", "drop_negative", "options"),
    "edges": ("direction",),
    "senders": ("receivers", "links", "sources", "seed"),
    "topology": ("size", "degree", "probability", "seed"),
}


def _one_of(kind: str, choices: Any) -> AfterValidator:
    def check(name: str) -> str:
        check_choice(kind, name, choices)
        return name

    return AfterValidator(check)


Name: TypeAlias = str | int
Count: TypeAlias = Annotated[int, Field(ge=1)]
Whole: TypeAlias = Annotated[int, Field(ge=0)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
#: One for everyone, or a table by node or group.
Shares: TypeAlias = Share | dict[str, Share]
Positive: TypeAlias = Annotated[float, Field(gt=0)]
Numbers: TypeAlias = float | list[float] | list[list[float]]


class DistributionTable(Table):
    """A family and its parameters: one value a hypothesis in a likelihood, and a single one in a truth."""

    family: Annotated[str, _one_of("family", FAMILIES)] = "gaussian"
    mean: Numbers | None = None
    sd: Numbers | None = None
    loc: Numbers | None = None
    scale: Numbers | None = None
    rate: Numbers | None = None
    p: Numbers | None = None
    probabilities: Numbers | None = None

    @model_validator(mode="after")
    def _check_family(self) -> Self:
        keys = FAMILIES[self.family]
        if keys[0] not in self.model_fields_set or self.model_fields_set - {"family", *keys}:
            given = listing(sorted(self.model_fields_set - {"family"})) or "none"
            raise ValueError(f"The family {self.family!r} takes the keys {listing(keys)}, but has {given}.")
        return self


def _for_everyone(value: object) -> object:
    return value if isinstance(value, dict) else {OTHERS: value}


def _likelihood_for_everyone(value: object) -> object:
    by_group = isinstance(value, dict) and value and all(isinstance(entry, dict) for entry in value.values())
    return value if by_group else {OTHERS: value}


def _truth_for_everyone(value: object) -> object:
    is_distribution = isinstance(value, dict) and any(
        key in DistributionTable.model_fields and (key == "family" or isinstance(entry, int | float | list))
        for key, entry in value.items()
    )
    return {OTHERS: value} if is_distribution else _for_everyone(value)


Truths: TypeAlias = Annotated[dict[str, Name | DistributionTable], BeforeValidator(_truth_for_everyone)]


_READING: dict[str, Any] = {name: (Optional[kind], None) for name, (kind, _) in declared(GraphFormat).items()}  # noqa: UP045


class ReadingTable(create_model("Reading", __base__=Table, **_READING)):  # type: ignore[misc]
    """The options of ``read_graph`` that settle an ambiguous file."""


class GraphTable(Table):
    """A graph, from a ``file``, a list of ``edges``, groups of ``senders`` and receivers, or a ``topology``."""

    file: str | None = None
    direction: Annotated[str, _one_of("direction", DIRECTIONS)] | None = None
    nodes: str | None = None
    drop_negative: bool = False
    options: ReadingTable = Field(default_factory=ReadingTable)
    edges: list[Annotated[list[Name | float], Field(min_length=2, max_length=3)]] | None = None
    senders: dict[str, Count] | None = None
    receivers: dict[str, Count] = Field(default_factory=dict)
    links: dict[str, dict[str, Share]] = Field(default_factory=dict)
    sources: Count = 3
    topology: Annotated[str, _one_of("topology", TOPOLOGIES)] | None = None
    size: Count | list[Count] | None = None
    degree: float | None = None
    probability: Share | None = None
    seed: Whole = 0
    groups: dict[str, list[Name]] = Field(default_factory=dict)
    group_by: str | None = None
    largest: Annotated[str, _one_of("kind of component", ("strong", "weak"))] | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        sources = [source for source in _GRAPH_SOURCES if source in self.model_fields_set]
        if len(sources) > 1:
            raise ValueError(f"Give only one of {listing(sources)}.")
        allowed = {
            "groups",
            "group_by",
            "largest",
            *sources,
            *(key for source in sources for key in _GRAPH_SOURCES[source]),
        }
        for key in sorted(self.model_fields_set - allowed):
            owners = " or ".join(repr(source) for source, keys in _GRAPH_SOURCES.items() if key in keys)
            raise ValueError(f"The key {key!r} goes with {owners}.")
        if self.groups and self.group_by:
            raise ValueError("Give only one of 'groups', 'group_by'.")
        return self


class ParameterTable(Table):
    """A short name, with a range, for the value at a dotted ``key`` of the same file."""

    key: str | None = None
    help: str = ""
    low: float | None = None
    high: float | None = None
    step: Positive | None = None
    choices: list[str | int | float] | None = None


class ScenarioTable(Table):
    """What the scenarios of every family share."""

    model: str
    description: str = ""
    steps: Whole = 100
    seed: Whole = 0
    graph: GraphTable
    parameters: dict[str, ParameterTable] = Field(default_factory=dict)

    def files(self) -> list[str]:
        """Return the names of the data files that it refers to."""
        return [name for name in (self.graph.file, self.graph.nodes, *self.table_files().values()) if name]

    def table_files(self) -> dict[str, str]:
        """Return the files of tables that are no part of the graph, by the key that names each."""
        return {}

    def family_parameters(self) -> dict[str, Parameter]:
        """Return the parameters that a scenario of this family has without declaring them."""
        return {}


class AdaptiveTable(Table):
    """The settings of the rule "adaptive"."""

    delta: Shares = 0.1
    gain: Positive | None = None


class BoundedConfidenceTable(Table):
    """How far from its own belief an agent still listens."""

    radius: Share


class ChainTable(Table):
    """A Markov chain: a whole ``transition`` matrix, or the chance to ``switch`` to any other hypothesis."""

    transition: list[list[float]] | None = None
    switch: Share = 0.01

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if {"transition", "switch"} <= self.model_fields_set:
            raise ValueError("Give only one of 'transition', 'switch'.")
        return self


class HiddenMarkovTable(ChainTable):
    """The settings of the rule "hidden-markov"."""

    gain: Positive = 1.0


class TruthChainTable(ChainTable):
    """A truth that moves as a Markov chain."""

    start: Name | None = None


class PartialSharingTable(Table):
    """The settings of the rule "partial-sharing"."""

    shared: Name = "best"
    self_aware: bool = False


class LearningTable(ScenarioTable):
    """A social-learning scenario."""

    model: Literal["learning"] = "learning"
    hypotheses: list[Name] | None = None
    likelihood: Annotated[dict[str, DistributionTable], BeforeValidator(_likelihood_for_everyone)]
    truth: Truths = Field(default_factory=dict)
    truth_attribute: str | None = None
    truth_seed: Whole | None = None
    truth_schedule: dict[str, Truths] | None = None
    truth_period: Count | None = None
    truth_chain: TruthChainTable | None = None
    observations: str | None = None
    rule: Annotated[str, _one_of("rule", RULES)] = "log-linear"
    adaptive: AdaptiveTable = Field(default_factory=AdaptiveTable)
    hidden_markov: HiddenMarkovTable = Field(default_factory=HiddenMarkovTable)
    partial_sharing: PartialSharingTable = Field(default_factory=PartialSharingTable)
    weights: str | None = None
    self_weight: Shares | None = None
    prior: Annotated[dict[str, list[float]], BeforeValidator(_for_everyone)] = Field(default_factory=dict)
    stubborn: list[Name] = Field(default_factory=list)
    forged: dict[str, DistributionTable] = Field(default_factory=dict)
    link_loss: Share = 0.0
    bounded_confidence: BoundedConfidenceTable | None = None
    gossip: bool = False
    activity: Shares = 1.0

    @model_validator(mode="after")
    def _check_one_source_of_data(self) -> Self:
        fixed = [key for key in ("truth", "truth_attribute", "truth_seed") if key in self.model_fields_set]
        others = [key for key in ("truth_schedule", "truth_chain", "observations") if key in self.model_fields_set]
        if len(sources := fixed[:1] + others) != 1:
            raise ValueError(
                f"Give only one of {listing(sources)}." if sources else "The key truth is missing. Say what is true."
            )
        if self.truth_period and not self.truth_schedule:
            raise ValueError("The key 'truth_period' goes with 'truth_schedule'.")
        return self

    def table_files(self) -> dict[str, str]:
        return {"observations": self.observations} if self.observations else {}

    def family_parameters(self) -> dict[str, Parameter]:
        return {"rule": Parameter(self.rule, "How agents update and pool their beliefs", choices=RULES)}


class IsingTable(ScenarioTable):
    """An Ising scenario."""

    model: Literal["ising"]
    coupling: float | None = None
    field: float | dict[str, float] | str = 0.0
    temperature: Positive = 1.0
    clamped: dict[str, Literal[-1, 1]] = Field(default_factory=dict)
    order: Annotated[str, _one_of("order", ("fixed", "random"))] = "fixed"
    start: Annotated[str, _one_of("start", ("random", "up", "down"))] = "random"
    caveat: str = ""

    @property
    def leaves_field_to_nodes(self) -> bool:
        """Whether it names a table of nodes and says nothing of fields."""
        return bool(self.graph.nodes) and "field" not in self.model_fields_set

    def family_parameters(self) -> dict[str, Parameter]:
        scale = self.temperature
        parameters = {"temperature": Parameter(scale, "How noisy the spins are", scale / 20, 3 * scale, scale / 20)}
        if isinstance(self.field, int | float) and not self.leaves_field_to_nodes:
            reach = max(1.0, 2 * abs(self.field))
            parameters["field"] = Parameter(self.field, "The pull on every spin toward +1", -reach, reach, reach / 50)
        return parameters


_MODELS: dict[str, type[ScenarioTable]] = {"learning": LearningTable, "ising": IsingTable}


def check_scenario(document: Document) -> ScenarioTable:
    """Return a scenario file's content once it is checked."""
    if "scenario" in document:
        raise ValueError("It has the key 'scenario', so it is a study. Run it with: sociallearn study FILE")
    schema = look_up("model", document.get("model", "learning"), _MODELS)
    if "model" not in document:
        for key in document.keys() & IsingTable.model_fields.keys() - schema.model_fields.keys():
            raise ValueError(f'{unknown("key", key, ())} For spins, add model = "ising".')
    return validate(schema, document)
