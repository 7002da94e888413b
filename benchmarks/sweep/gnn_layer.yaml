name: sweep-gnn_layer
description: Graph layers beside SciPy and PyTorch, on tiny to large graphs of many widths.
backends: [cython, numba, scipy, {name: torch, optional: true}]
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - &sum
    name: sum tiny
    problem: gnn_layer
    algorithm: aggregate
    data: &tiny {generator: power_law, n: 100, degree: 4, features: 7, dtype: float64}
  - {<<: *sum, name: sum narrow, data: {generator: power_law, n: 5e4, degree: 9, features: [1, 3]}}
  - {<<: *sum, name: sum of six, data: {generator: power_law, n: 3.3e4, degree: [2, 57], features: 6}}
  - {<<: *sum, name: sum wide, data: &wide {generator: block_model, n: 2700, degree: 4, features: 1433}}
  - <<: *sum
    name: sum large
    data: &large {generator: power_law, n: 1.5e5, degree: 5, features: 50, dtype: float64}
  - <<: *sum
    name: mean weighted
    data: &middling {generator: block_model, n: 1e4, degree: 21, features: 24, weighted: true}
    params: {reduce: mean, include_self: true, steps: 3}
  - <<: *sum
    name: max
    data: {generator: power_law, n: 2e4, degree: 9, features: [1, 100]}
    params: {reduce: max, include_self: true}

  - &gcn {name: GCN tiny, problem: gnn_layer, algorithm: gcn, data: *tiny}
  - {<<: *gcn, name: GCN middling, data: *middling, params: {out_features: [2, 100]}}
  - {<<: *gcn, name: GCN widening, data: {generator: block_model, n: 6100, degree: 7, features: 5},
     params: {out_features: 257}}
  - {<<: *gcn, name: GCN wide, data: *wide}
  - {<<: *gcn, name: GCN large, data: *large, params: {out_features: 33}}
  - &sage {name: SAGE tiny, problem: gnn_layer, algorithm: sage, data: *tiny}
  - {<<: *sage, name: SAGE middling, data: &plain {generator: block_model, n: 1e4, degree: 21, features: 24}}
  - {<<: *sage, name: SAGE wide, data: *wide, params: {out_features: 200}}
  - &gat {name: GAT tiny, problem: gnn_layer, algorithm: gat, data: *tiny}
  - {<<: *gat, name: GAT heads, data: *plain, params: {out_features: 8, heads: 8}}
  - {<<: *gat, name: GAT wide, data: *wide, params: {out_features: 7}}

  - &pool
    name: pool
    problem: gnn_layer
    algorithm: pool
    data: {generator: block_model, n: [200, 2e5], degree: 2, features: 45, graphs: 40}
    params: {reduce: mean}
  - {<<: *pool, name: pool small graphs, params: {reduce: max},
     data: {generator: block_model, n: 3e4, degree: 2, features: 9, graphs: 1500, dtype: float64}}

  - name: Janossy
    problem: gnn_layer
    algorithm: janossy
    backends: &ours [cython, numba]
    data: {generator: block_model, n: [30, 1500], degree: 4, features: 12}
    params: {out_features: 10, samples: 3}
  - name: classifier
    problem: gnn_layer
    algorithm: node_classifier
    backends: *ours
    data: {generator: block_model, n: [100, 2e4], degree: 8, features: 30}
    params: {epochs: 5}
