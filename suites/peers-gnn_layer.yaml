name: peers-gnn_layer
description: Message passing beside PyTorch and SciPy.
backends: [cython, numba, {name: torch, optional: true}]
measure: {precision: 0.1, budget: 2, threads: [1, 2]}
benchmarks:
  - name: aggregate
    problem: gnn_layer
    algorithm: aggregate
    backends: [cython, numba, {name: torch, optional: true}, {name: scipy, optional: true}]
    # Edges that ignore the classes are uniformly random, which is the worst case for the cache.
    data: &graph {generator: block_model, n: 1e5, degree: 10, mixing: 1, features: 64}
    params: {reduce: [sum, mean, max]}

  - name: sage
    problem: gnn_layer
    algorithm: sage
    data: *graph
    params: {out_features: 64}

  - name: gcn
    problem: gnn_layer
    algorithm: gcn
    data: *graph
    params: {out_features: 64}

  - name: gat
    problem: gnn_layer
    algorithm: gat
    data: *graph
    params: {out_features: 64}
