name: gnn
description: >-
  Message passing over sizes, degrees and widths, each layer once, and how the way of holding nodes
  out changes a classifier's accuracy on them.
backends: [cython, numba]
measure: {precision: 0.1, budget: 1}
benchmarks:
  - name: sizes
    problem: gnn_layer
    algorithm: aggregate
    backends: [cython, numba, scipy]
    baseline: scipy
    data: {generator: power_law, n: [1e3, 1e4, 1e5], features: 32}

  - name: degrees
    problem: gnn_layer
    algorithm: gcn
    data: {generator: power_law, n: 1e4, degree: [2, 10, 50], features: 32}

  - name: widths
    problem: gnn_layer
    algorithm: sage
    data: {generator: power_law, n: 3000, features: [1, 7, 64, 1433]}

  - name: attention
    problem: gnn_layer
    algorithm: gat
    backends: &all [python, cython, numba]
    data: &small {generator: power_law, n: 300, features: 16, graphs: 20}
    params: {heads: 2}

  - name: janossy
    problem: gnn_layer
    algorithm: janossy
    backends: *all
    data: *small
    params: {out_features: 4, samples: 2}

  - name: pool
    problem: gnn_layer
    algorithm: pool
    backends: *all
    data: *small
    params: {reduce: max}

  - name: holding out
    problem: gnn_layer
    algorithm: node_classifier
    measure: {rounds: 1}
    data:
      {generator: block_model, n: 1000, degree: 6, undirected: true, features: 32, held_out: 0.7, seed: [0, 1, 2, 3, 4]}
    params: {hold_out: [labels, delete, zero, mask]}
charts:
  - title: Accuracy by way of holding out
    benchmarks: [holding out]
    phase: fit
    kind: bar
    x: param.hold_out
    y: metric.accuracy
    hue: backend
  - {title: Time against degree, benchmarks: [degrees], phase: forward, x: data.degree, y: time_s, hue: backend, log_x: true, log_y: true}
  - {title: Time against width, benchmarks: [widths], phase: forward, x: data.features, y: time_s, hue: backend, log_x: true, log_y: true}
