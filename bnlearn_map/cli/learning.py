"""The commands that learn from a table: the main one and compare-priors."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd

import bnlearn_map as bm
from bnlearn_map.api.learning import attach_source
from bnlearn_map.cli import parsing, screens
from bnlearn_map.cli.compiling import announce_compiling
from bnlearn_map.cli.flags import KnowledgeFlags
from bnlearn_map.cli.guards import check_outputs
from bnlearn_map.cli.terminal import open_progress_bar
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.options import TableOptions, format_flag
from bnlearn_map.formats.files import MODEL_EXTENSIONS, STUDY_EXTENSIONS, to_path
from bnlearn_map.formats.json_text import format_compact_json
from bnlearn_map.formats.study_json import encode_study
from bnlearn_map.graphs.knowledge import NamedEdge
from bnlearn_map.model import Model
from bnlearn_map.options import Options
from bnlearn_map.readers.loading import get_source_path, load_frame
from bnlearn_map.readers.reader import read_chunks
from bnlearn_map.report.reproduce import format_flag_words
from bnlearn_map.report.summary import encode_summary


@dataclass(frozen=True)
class Request:
    """What both commands take, as it was typed."""

    data: str
    target: str | None
    options: dict[str, Any]
    knowledge: KnowledgeFlags
    outputs: Sequence[str]
    json: bool


class _Source:
    """The table, and the options that name its columns. It is read once, as it may be a pipe."""

    def __init__(self, request: Request) -> None:
        unresolved = _check_options(parsing.parse_options(request.options))
        self.frame, self.notes = load_frame(request.data, unresolved, unresolved.n_jobs)
        self.path = request.data
        columns = {str(name) for name in self.frame.columns}
        self.keywords = parsing.parse_options(request.options, columns)
        self.keywords["knowledge"] = parsing.parse_knowledge(request.knowledge, columns)
        self.keywords["target"] = request.target

    def learn(self, **chosen: Any) -> Model:
        with open_progress_bar() as progress:
            model = bm.learn(self.frame, progress=progress, **(self.keywords | chosen))._model
        return attach_source(model, self.path, self.notes)


def learn(request: Request) -> None:
    check_outputs([request.data], request.outputs, MODEL_EXTENSIONS)
    with announce_compiling():
        model = _Source(request).learn()
        with _save_outputs(request.outputs, bm.Posterior(model).save):
            if request.json:
                print(format_compact_json(encode_summary(model)))
            else:
                screens.print_summary(model)


def compare_priors(request: Request, design: dict[str, Any], truth: str | None) -> None:
    """`design` holds the keywords that `bm.compare_priors` has and `learn` has not."""
    from bnlearn_map.report.saving import save_study

    check_outputs([request.data, truth], request.outputs, STUDY_EXTENSIONS)
    edges = None if truth is None else _read_edges(truth)
    source = _Source(request)
    with announce_compiling():
        with open_progress_bar() as progress:
            study = bm.compare_priors(
                source.frame, truth=edges, progress=progress, **design, **source.keywords
            )
        result = study._result

        def save(path: str) -> None:
            is_page = to_path(path).suffix.lower() == ".html"
            model = source.learn(**result.best) if is_page else None
            save_study(
                result, path, model, study._invocation._replace(path=get_source_path(request.data))
            )

        with _save_outputs(request.outputs, save):
            if request.json:
                print(format_compact_json(encode_study(result)))
            else:
                screens.print_study(
                    result, source.notes, _format_learn_command(request, result.best)
                )


@contextmanager
def _save_outputs(paths: Iterable[str], save: Callable[[str], None]) -> Iterator[None]:
    """Files go first, so a closed pipe loses none; one that fails stops no other output."""
    failures = []
    for path in paths:
        try:
            save(path)
        except InputError as failure:
            failures.append(str(failure))
    try:
        yield
    finally:
        if failures:
            raise InputError(" ".join(failures))


def _check_options(keywords: Mapping[str, Any]) -> Options:
    try:
        return Options.from_keywords(keywords)
    except InputError as error:
        if (name := error.option_name) is None:
            raise
        raise InputError(format_flag(name) + str(error).removeprefix(name), name) from None


def _read_edges(path: str) -> list[NamedEdge]:
    edges = pd.concat(read_chunks(path, TableOptions(header=True))).astype(str)
    if edges.shape[1] != 2:
        raise InputError(
            f"--truth takes two columns, parent and child; {path} has {edges.shape[1]}."
        )
    return [(parent.strip(), child.strip()) for parent, child in edges.to_numpy()]


def _format_learn_command(request: Request, best: Mapping[str, Any]) -> str:
    """The main command with the user's own flags and the study's choice, ready for a shell."""
    chosen = {name: best[name] for name in ("likelihood", "prior_strength")}
    typed = {"target": request.target} | request.options | vars(request.knowledge)
    words = ["learn-structure", request.data]
    for name, value in (chosen | typed).items():
        for item in value if isinstance(value, tuple) else [value]:
            words += [] if item is None else format_flag_words(name, item)
    return shlex.join(words)
