name: overfitting
description: >-
  A hundred binary attributes, of which the first decides 99% of labels. One split learns all that
  there is to learn. Deeper trees fit the noise, so training error falls as held-out error rises.
backends: [cython, numba]
measure: {rounds: 1}
benchmarks:
  - name: error against depth
    problem: tree_splitter
    algorithm: tree
    data: {generator: binary, n: 5000, features: 100, noise: 0.01, held_out: 2, seed: [0, 1, 2, 3, 4]}
    params: {max_depth: [1, 2, 3, 4, 6, 8, 10, 12, 16, 20]}

  - name: a small tree
    problem: tree_splitter
    algorithm: tree
    backends: [python, cython, numba]
    data: {generator: binary, n: 1000, features: 100, noise: 0.01}
    params: {max_depth: 3}

  - name: who likes beer
    problem: tree_splitter
    algorithm: best_split
    backends: [python, cython, numba]
    data: {generator: beer}
charts:
  - title: Training error against depth
    benchmarks: [error against depth]
    x: param.max_depth
    y: metric.training_error
  - title: Held-out error against depth
    benchmarks: [error against depth]
    x: param.max_depth
    y: metric.held_out_error
