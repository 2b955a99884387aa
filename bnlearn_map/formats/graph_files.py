"""The best network's graph as DOT and GraphML."""

import io

from bnlearn_map.formats.libraries import to_networkx
from bnlearn_map.formats.names import make_unique_names, replace_unprintable
from bnlearn_map.model import Model


def encode_graphml(model: Model) -> bytes:
    import networkx

    stream = io.BytesIO()
    networkx.write_graphml_xml(
        to_networkx(model, make_unique_names(model.schema.names, replace_unprintable)), stream
    )
    return stream.getvalue()


def format_dot(model: Model) -> str:
    """Edges run from parent to child, and have no arrowhead where that is undecided."""
    names = model.schema.names
    nodes = make_unique_names(names, _to_dot_name)
    labels = {node: _to_dot_label(str(name)) for node, name in zip(nodes, names, strict=True)}
    graph = to_networkx(model, nodes)
    lines = ["digraph learned {", "  node [shape=box, style=rounded];"]
    lines += [f'  "{node}" [label="{labels[node]}"];' for node in graph]
    for parent, child, edge in graph.edges(data=True):
        attributes = [f"dir={'forward' if edge['decided'] else 'none'}"]
        if "support" in edge:
            attributes += [
                f'support="{edge["support"]!r}"',
                f"penwidth={0.5 + 2 * edge['support']:.2f}",
            ]
        lines.append(f'  "{parent}" -> "{child}" [{", ".join(attributes)}];')
    return "\n".join([*lines, "}"]) + "\n"


def _escape_dot_string(text: str) -> str:
    return replace_unprintable(text).replace("\\", "\\\\").replace('"', '\\"')


def _to_dot_name(text: str) -> str:
    """Graphviz reserves names that start with % for itself."""
    return _escape_dot_string(f"_{text}" if text.startswith("%") else text)


def _to_dot_label(text: str) -> str:
    """Graphviz reads HTML entities even in a plain label."""
    return _escape_dot_string(text.replace("&", "&amp;"))
