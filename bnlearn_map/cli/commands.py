"""The commands, as cyclopts reads them. Each imports its work late, so that --help is quick."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypeAlias

from cyclopts import App, CycloptsError, Parameter

from bnlearn_map import __version__
from bnlearn_map.cli.flags import (
    KnowledgeFlags,
    OptionFlags,
    RepeatedFlag,
    build_flags,
    list_options_except,
)
from bnlearn_map.cli.parsing import parse_study_design
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.options import FILE_OPTIONS

if TYPE_CHECKING:
    LearnFlags: TypeAlias = OptionFlags
    StudyFlags: TypeAlias = OptionFlags
    FileFlags: TypeAlias = OptionFlags
else:
    LearnFlags = build_flags(list_options_except())
    StudyFlags = build_flags(list_options_except("prior_strength"))
    FileFlags = build_flags(["blanks", *FILE_OPTIONS])

Target = Annotated[str, Parameter(metavar="COLUMN", show_default=False)]
Switch = Annotated[bool, Parameter(negative="", show_default=False)]
Outputs = Annotated[RepeatedFlag, Parameter(alias="-o", metavar="FILE")]

Cell = Annotated[str, Parameter(metavar="COLUMN=VALUE")]
Settings = Annotated[RepeatedFlag, Parameter(metavar="COLUMN=VALUE")]

_NO_FLAGS = OptionFlags()
_NO_KNOWLEDGE = KnowledgeFlags()

app = App(name="learn-structure", version=__version__, help_format="plaintext")


def run_command(arguments: Sequence[str]) -> None:
    if not arguments:
        raise InputError("Name a table: learn-structure DATA. For the options, add --help.")
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(" ".join(str(error).split())) from None
    command(*bound.args, **bound.kwargs)


@app.default
def learn(
    data: str,
    /,
    *,
    target: Target = "",
    output: Outputs = (),
    json: Switch = False,
    options: LearnFlags = _NO_FLAGS,
    knowledge: KnowledgeFlags = _NO_KNOWLEDGE,
) -> None:
    """Learn belief networks from a table, and show how sure each link is.

    Args:
        data: A CSV, TSV, Excel or Parquet file; - is standard input.
        target: A column to be predicted. It is never excluded, and the results open on it.
        output: A file to write; may be repeated. It ends in .json (the model), .html (a report),
            .svg, .png, .dot, .graphml, .bif, .xmlbif, .net or .csv (the edges).
        json: Print the result as one JSON object.
    """
    from bnlearn_map.cli import learning

    learning.learn(
        learning.Request(data, target or None, options.get_given_options(), knowledge, output, json)
    )


@app.command
def compare_priors(
    data: str,
    /,
    *,
    target: Target = "",
    strengths: Annotated[RepeatedFlag, Parameter(metavar="NUMBERS")] = (),
    likelihoods: Annotated[RepeatedFlag, Parameter(metavar="NAMES")] = (),
    folds: int = 5,
    truth: Annotated[str | None, Parameter(metavar="FILE")] = None,
    sizes: Annotated[
        tuple[str, ...] | None, Parameter(consume_multiple=True, negative="", metavar="[ROWS]")
    ] = None,
    output: Outputs = (),
    json: Switch = False,
    options: StudyFlags = _NO_FLAGS,
    knowledge: KnowledgeFlags = _NO_KNOWLEDGE,
) -> None:
    """Cross-validate the prior's strength, from overfitting to underfitting.

    Args:
        data: A CSV, TSV, Excel or Parquet file; - is standard input.
        target: Choose the strength that predicts this column best.
        strengths: The strengths to try, such as 0,0.5,1,2. By default they fit the table.
        likelihoods: The likelihoods to try; max,marginal by default.
        folds: How many parts the rows are split into.
        truth: The true graph, for SHD: a table with a header and a parent and a child a row.
        sizes: Repeat the study with these numbers of training rows; alone, with a fitted range.
        output: A file to write; may be repeated: .html, .svg, .png, .csv or .json.
        json: Print the study as one JSON object.
    """
    from bnlearn_map.cli import learning

    design = {"folds": folds, **parse_study_design(strengths, likelihoods, sizes)}
    request = learning.Request(
        data, target or None, options.get_given_options(), knowledge, output, json
    )
    learning.compare_priors(request, design, truth)


@app.command
def predict(
    model: str, rows: str, /, *, target: str, level: float = 0.9, reading: FileFlags = _NO_FLAGS
) -> None:
    """Print a CSV of each row's most probable target and the probability of each state.

    For a numeric target, it prints the mean and the ends of a predictive interval.

    Args:
        model: A model saved with --output model.json.
        rows: A table of the rows to predict; - is standard input.
        target: The column to predict.
        level: The probability that a numeric target's interval holds.
    """
    from bnlearn_map.cli import model_commands

    model_commands.predict(model, rows, target, level, reading.get_given_options())


@app.command
def query(
    model: str,
    target: str,
    /,
    *given: Cell,
    do: Settings = (),
    level: float = 0.9,
    json: Switch = False,
) -> None:
    """Show one column's probabilities given the values of others, with credible intervals.

    Args:
        model: A model saved with --output model.json.
        target: The column to ask about; A,B for a joint table.
        given: What is known, each as COLUMN=VALUE, COLUMN=A,B or COLUMN=LOW..HIGH.
        do: A value that an intervention sets; may be repeated.
        level: The probability that the interval holds.
        json: Print the answer as one JSON object.
    """
    from bnlearn_map.cli import analysis_commands

    analysis_commands.query(model, target, given, do, level, json)


@app.command
def effect(
    model: str,
    treatment: str,
    outcome: str,
    /,
    *given: Cell,
    values: Annotated[RepeatedFlag, Parameter(metavar="CONTROL,TREATED")] = (),
    level: float = 0.95,
    json: Switch = False,
) -> None:
    """Estimate how an intervention on one column changes another, with a credible interval.

    Args:
        model: A model saved with --output model.json.
        treatment: The column that the intervention sets.
        outcome: The column that may change.
        given: The subgroup, as in query.
        values: The two values to compare; by default the two states, or the mean and one more.
        level: The probability that the interval holds.
        json: Print the answer as one JSON object.
    """
    from bnlearn_map.cli import analysis_commands

    analysis_commands.estimate_effect(model, treatment, outcome, given, values, level, json)


@app.command
def explain(
    model: str, target: str, /, *given: Cell, state: str | None = None, json: Switch = False
) -> None:
    """Show how much each known value contributes to a prediction.

    Args:
        model: A model saved with --output model.json.
        target: The column to predict.
        given: The row, each cell as COLUMN=VALUE.
        state: The state whose probability is explained; by default the most probable one.
        json: Print the answer as one JSON object.
    """
    from bnlearn_map.cli import analysis_commands

    analysis_commands.explain_prediction(model, target, given, state, json)


@app.command
def anomalies(model: str, rows: str, /, *, top: int = 20, reading: FileFlags = _NO_FLAGS) -> None:
    """Print a CSV of the least likely rows, each with its most surprising cell.

    Args:
        model: A model saved with --output model.json.
        rows: A table of the rows to check; - is standard input.
        top: How many rows to print.
    """
    from bnlearn_map.cli import model_commands

    model_commands.find_anomalies(model, rows, top, reading.get_given_options())


@app.command
def impute(model: str, rows: str, /, *, reading: FileFlags = _NO_FLAGS) -> None:
    """Print the rows as CSV, with each missing value set to its most probable state or its mean.

    Args:
        model: A model saved with --output model.json.
        rows: A table with missing values; - is standard input.
    """
    from bnlearn_map.cli import model_commands

    model_commands.impute(model, rows, reading.get_given_options())


@app.command
def forecast(
    model: str,
    history: str,
    /,
    *,
    steps: int,
    level: float = 0.9,
    seed: int = 0,
    reading: FileFlags = _NO_FLAGS,
) -> None:
    """Print a CSV of each column's forecast for the steps after the last row.

    Args:
        model: A model with lags, saved with --output model.json.
        history: A table of the rows so far; - is standard input.
        steps: How many steps to forecast.
        level: The probability that an interval holds.
        seed: Fixes the simulated paths.
    """
    from bnlearn_map.cli.forecasting import print_forecast

    print_forecast(model, history, steps, level, seed, reading.get_given_options())


@app.command
def sample(model: str, /, *given: Cell, rows: int, do: Settings = (), seed: int = 0) -> None:
    """Print a CSV of new rows drawn from the model.

    Args:
        model: A model saved with --output model.json.
        given: What is known of every row, as in query.
        rows: How many rows to draw.
        do: A value that an intervention sets; may be repeated.
        seed: Fixes the draws.
    """
    from bnlearn_map.cli import model_commands

    model_commands.sample(model, rows, seed, given, do)
