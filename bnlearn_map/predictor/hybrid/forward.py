"""Forward sampling, where no evidence lies below the variables that are drawn."""

from bnlearn_map.core.arrays import Float32s, Floats, Ints, UInt32s
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import load, store
from bnlearn_map.predictor.hybrid.outputs import compute_outputs
from bnlearn_map.predictor.hybrid.packed import PackedCpds
from bnlearn_map.predictor.hybrid.points import Points, allocate_points, set_latents, set_positions
from bnlearn_map.predictor.hybrid.variates import (
    NORMAL,
    SELECTOR,
    UNIFORM,
    draw_noise_components,
    draw_states,
    normalize_logits,
)


def draw_children(
    cpds: PackedCpds, networks: UInt32s, network_indices: Ints, variates: Float32s, cells: Floats
) -> None:
    """Draw the children of `networks`, each a list of families in topological order.

    `cells` is shaped (variables, points), and holds the positions of the other variables. It
    receives the children's latent values or states. `network_indices` has an entry for each
    `LANE_COUNT` points. `variates` repeat if they have fewer points.
    """
    _draw_children(cpds, allocate_points(cpds), networks, network_indices, variates, cells)


@kernel
def _draw_children(
    cpds: PackedCpds,
    points: Points,
    networks: UInt32s,
    network_indices: Ints,
    variates: Float32s,
    cells: Floats,
) -> None:
    for vector in range(len(network_indices)):
        index = vector % (variates.shape[2] // LANE_COUNT)
        for variable in range(len(cells)):
            set_positions(cpds, points, variable, load(cells[variable], vector))
        for family in networks[network_indices[vector]]:
            child = cpds.children[family]
            compute_outputs(cpds, points, family)
            size = cpds.state_counts[child]
            if size:
                normalize_logits(points.outputs, size, points.terms)
                latents = draw_states(points.terms, size, load(variates[UNIFORM, child], index))
            else:
                selectors = load(variates[SELECTOR, child], index)
                means, deviations = draw_noise_components(cpds, family, selectors)
                noise = means + deviations * load(variates[NORMAL, child], index)
                latents = load(points.outputs, 0) + noise
            set_latents(cpds, points, child, latents)
            store(cells[child], vector, latents)
