name: peers-clusterer
description: k-means and EM beside scikit-learn and Faiss, at equal start and updates.
backends:
  - cython
  - numba
  - {name: sklearn, optional: true}
  - {name: sklearn_elkan, optional: true}
  - {name: sklearnex, optional: true}
  - {name: faiss, optional: true}
measure: {precision: 0.1, budget: 2, threads: [1, 2]}
benchmarks:
  # The clusters overlap enough that no run settles within its updates. float32 suits the peers best.
  - name: k-means, 2 dimensions
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: 2e5, dimensions: 2, clusters: 16, dtype: float32}
    params: {k: 16, init: random, max_iter: 20}
    expect: &updates
      - {backend: cython, metric: updates_needed, at_least: 20}

  - name: k-means, 16 dimensions
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: 2e5, dimensions: 16, clusters: 64, separation: 1, dtype: float32}
    params: {k: 64, init: random, max_iter: 20}
    expect: *updates

  - name: k-means, 128 dimensions
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: 5e4, dimensions: 128, clusters: 256, separation: 0.5, dtype: float32}
    params: {k: 256, init: random, max_iter: 20}
    expect: *updates

  - name: EM, 2 dimensions
    problem: clusterer
    algorithm: gmm
    backends: &mixtures [cython, numba, {name: sklearn, optional: true}]
    data: {generator: three_gaussians, n: 2e5, variance: 10}
    params: {k: 3, init: [[0, 0], [10, 15], [16, 0]], max_iter: 10, tol: 0}

  - name: EM, 16 dimensions
    problem: clusterer
    algorithm: gmm
    backends: *mixtures
    data: {generator: blobs, n: 5e4, dimensions: 16, clusters: 16, separation: 1}
    params: {k: 16, init: random, max_iter: 10, tol: 0}
