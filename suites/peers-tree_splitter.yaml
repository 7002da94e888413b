name: peers-tree_splitter
description: Decision trees beside scikit-learn, XGBoost and LightGBM.
measure: {precision: 0.1, budget: 2}
benchmarks:
  - name: exact
    problem: tree_splitter
    algorithm: tree
    backends: &exact [cython, numba, {name: sklearn, optional: true}, {name: xgboost, optional: true}]
    data: &large {generator: gaussian, n: 2e5, features: 28}
    params: &depth {max_depth: 10}
    # scikit-learn takes seconds for a tree, so five rounds would take minutes.
    measure: {rounds: 1}

  - name: histogram
    problem: tree_splitter
    algorithm: histogram_tree
    backends: &binned [cython, numba, {name: xgboost, optional: true}, {name: lightgbm, optional: true}]
    data: *large
    params: *depth
    measure: {rounds: 1}

  - name: exact, wide
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: &wide {generator: gaussian, n: 500, features: 1000, held_out: 10}
    params: *depth

  - name: histogram, wide
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: *wide
    params: *depth

  - name: exact, binary
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: &binary {generator: binary, n: 2e4, features: 100}
    params: *depth

  - name: histogram, binary
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: *binary
    params: *depth

  - name: exact, many classes
    problem: tree_splitter
    algorithm: tree
    backends: [cython, numba, {name: sklearn, optional: true}]
    data: {generator: gaussian, n: 1e4, classes: 50}
    params: *depth

  - name: exact, threads
    problem: tree_splitter
    algorithm: tree
    backends: [cython, numba]
    data: *large
    params: *depth
    measure: {threads: [1, 2]}

  - name: histogram, threads
    problem: tree_splitter
    algorithm: histogram_tree
    backends: [cython, numba]
    data: *large
    params: *depth
    measure: {threads: [1, 2]}
