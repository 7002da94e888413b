name: targets-clusterer
description: k-means and EM beside scikit-learn and Faiss, at equal start and updates, with speed targets.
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
    expect:
      - {backend: [cython, numba], speedup: 3, over: [sklearn, sklearn_elkan, faiss]}
      - &cython {backend: cython, speedup: 0.667, over: numba}
      - &numba {backend: numba, speedup: 0.667, over: cython}
      - &updates {backend: cython, metric: updates_needed, at_least: 20}

  - name: k-means, 16 dimensions
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: 2e5, dimensions: 16, clusters: 64, separation: 1, dtype: float32}
    params: {k: 64, init: random, max_iter: 20}
    expect: &twice
      - {backend: [cython, numba], speedup: 2, over: [sklearn, sklearn_elkan, faiss]}
      - *cython
      - *numba
      - *updates

  - name: k-means, 128 dimensions
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: 5e4, dimensions: 128, clusters: 256, separation: 0.5, dtype: float32}
    params: {k: 256, init: random, max_iter: 20}
    expect: *twice

  - name: EM, 2 dimensions
    problem: clusterer
    algorithm: gmm
    backends: &mixtures [cython, numba, {name: sklearn, optional: true}]
    data: {generator: three_gaussians, n: 2e5, variance: 10}
    params: {k: 3, init: [[0, 0], [10, 15], [16, 0]], max_iter: 10, tol: 0}
    expect: &five
      - {backend: [cython, numba], speedup: 5, over: sklearn}
      - *cython
      - *numba

  - name: EM, 16 dimensions
    problem: clusterer
    algorithm: gmm
    backends: *mixtures
    data: {generator: blobs, n: 5e4, dimensions: 16, clusters: 16, separation: 1}
    params: {k: 16, init: random, max_iter: 10, tol: 0}
    expect: *five
