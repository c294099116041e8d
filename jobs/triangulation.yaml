# Are Barabási–Albert's weaker entries a bias of the triangulation? `uniform` triangulates nothing.
title: Does triangulation bias the edges?
seed: 2022
variables: 51
density: [0.1, 0.2, 0.3, 0.5]
graph: [erdos_renyi, barabasi_albert]
generator: [cordoba, uniform]
models: 400
matrices_per_graph: 5
