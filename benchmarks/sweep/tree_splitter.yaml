name: sweep-tree_splitter
description: Trees beside their peers, on tiny to large tables of many shapes.
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - name: exact tiny
    problem: tree_splitter
    algorithm: tree
    backends: &exact [cython, numba, {name: sklearn, optional: true}, {name: xgboost, optional: true}]
    data: {generator: gaussian, n: 100, features: 4, dtype: float64}
  - name: exact records
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: records, n: 891, dtype: float64}
  - name: exact names
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: records, n: 891, features: 1730, dtype: float64}
  - name: exact middling
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: gaussian, n: 1e4, features: 21}
    params: {max_depth: 10}
  - name: exact gaps
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: gaussian, n: 7001, features: 13, missing: 0.1, dtype: float64}
    params: {max_depth: 12, min_samples_leaf: 5}
  - name: exact wide
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: gaussian, n: 500, features: 1000, held_out: 10}
    params: {max_depth: 10}
  - name: exact binary
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: binary, n: 2e4, features: 100}
    params: {max_depth: 10}
  - name: exact one column
    problem: tree_splitter
    algorithm: tree
    backends: *exact
    data: {generator: gaussian, n: 1e5, features: 1, dtype: float64}
    params: {max_depth: 8}
  - name: exact classes
    problem: tree_splitter
    algorithm: tree
    backends: &sklearn [cython, numba, {name: sklearn, optional: true}]
    data: {generator: gaussian, n: 5000, features: 15, classes: 50}
    params: {max_depth: 10}
  - name: exact entropy
    problem: tree_splitter
    algorithm: tree
    backends: *sklearn
    data: {generator: gaussian, n: 3000, features: 30, classes: 3, dtype: float64}
    params: {criterion: entropy}
  - name: exact chain
    problem: tree_splitter
    algorithm: tree
    backends: *sklearn
    data: {generator: chain, n: 1000}
  - name: exact error
    problem: tree_splitter
    algorithm: tree
    backends: &ours [cython, numba]
    data: {generator: gaussian, n: 2e4, features: 10, classes: 4}
    params: {criterion: error, max_depth: 6}
  # scikit-learn is three times slower than XGBoost here. `peers-tree_splitter` times it.
  - name: exact large
    problem: tree_splitter
    algorithm: tree
    backends: &xgboost [cython, numba, {name: xgboost, optional: true}]
    data: {generator: gaussian, n: 2e5, features: 28}
    params: {max_depth: 5}
  - name: bins tiny
    problem: tree_splitter
    algorithm: histogram_tree
    backends: &binned [cython, numba, {name: xgboost, optional: true}, {name: lightgbm, optional: true}]
    data: {generator: gaussian, n: 100, features: 4}
  - name: bins records
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: {generator: records, n: 891, dtype: float64}
  - name: bins names
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: {generator: records, n: 891, features: 1730}
    params: {max_depth: 10}
  - name: bins middling
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: {generator: gaussian, n: 3e4, features: 17, missing: 0.05, dtype: float64}
    params: {max_depth: 8, bins: 63}
  - name: bins wide
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: {generator: gaussian, n: 500, features: 1000, held_out: 10}
    params: {max_depth: 10}
  - name: bins binary
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: {generator: binary, n: 2e4, features: 100}
    params: {max_depth: 10}
  - name: bins classes
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *ours
    data: {generator: gaussian, n: 2e4, features: 15, classes: 20}
    params: {max_depth: 10, criterion: entropy}
  - name: bins tall
    problem: tree_splitter
    algorithm: histogram_tree
    backends: *binned
    data: {generator: gaussian, n: 1e6, features: 5, dtype: float64}
    params: {max_depth: 6}
  - name: split beer
    problem: tree_splitter
    algorithm: best_split
    backends: *ours
    data: {generator: beer}
  - name: split middling
    problem: tree_splitter
    algorithm: best_split
    backends: *ours
    data: {generator: gaussian, n: 1e4, features: 50, classes: 5, dtype: float64}
  - name: split large
    problem: tree_splitter
    algorithm: best_split
    backends: *ours
    data: {generator: gaussian, n: 3e5, features: 28, held_out: 0}
