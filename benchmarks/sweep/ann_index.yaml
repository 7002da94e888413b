name: sweep-ann_index
description: Every index and phase beside its peers, at many sizes, types and shapes.
backends:
  - cython
  - numba
  - scipy
  - {name: faiss, optional: true}
  - {name: faiss_sq8, optional: true}
  - {name: faiss_panorama, optional: true}
  - {name: sklearn, optional: true}
  - {name: sklearnex, optional: true}
  - {name: pykdtree, optional: true}
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - &exact
    name: exact tiny
    problem: ann_index
    algorithm: exact
    data: {generator: gaussian, n: 150, dimensions: 13, queries: 15, dtype: float64}
  - {<<: *exact, name: exact small, data: {generator: gaussian, n: 3000, dimensions: [2, 8, 50]}}
  - <<: *exact
    name: exact singly
    data: {generator: gaussian, n: [1000, 1e4, 1e5], dimensions: 128, queries: 5, batch: 1}
  - {<<: *exact, name: exact narrow, data: {generator: gaussian, n: 1e5, dimensions: [3, 7, 16], queries: 200}}
  - <<: *exact
    name: exact map
    backends: [cython, numba, scipy, {name: sklearnex, optional: true}, {name: pykdtree, optional: true}]
    data: {generator: gaussian, n: 5e5, dimensions: 2, clusters: 30, queries: 2000, dtype: float64}
  - <<: *exact
    name: exact tight
    data: {generator: gaussian, n: 2e4, dimensions: 32, clusters: [3, 20], separation: 300}
  - <<: *exact
    name: exact wide
    data: {generator: gaussian, n: 12000, dimensions: 771, queries: 100}
    params: {metric: cosine}
  - <<: *exact
    name: exact many
    data: {generator: gaussian, n: 2e4, dimensions: 37, dtype: float64}
    params: {k: 200}
  - <<: *exact
    name: exact patches
    data: {generator: patches, n: 2e4, queries: 20}
    params: {metric: [l1, l2]}

  - &lsh
    name: lsh patches
    problem: ann_index
    algorithm: lsh
    backends: [cython, numba]
    data: {generator: patches, n: 2e4}
    params: {metric: l1}
  - <<: *lsh
    name: lsh floats
    data: {generator: gaussian, n: [300, 5e4], dimensions: 45, clusters: 50, dtype: float64}
    params: {metric: l2}
  - {<<: *lsh, name: lsh sets, data: {generator: sets, n: 1e4}, params: {metric: jaccard, bits: 4}}

  - &graph
    name: graph small
    problem: ann_index
    algorithm: graph
    backends:
      - {name: cython, params: &efforts {effort: [10, 14, 20, 28, 40, 64]}}
      - {name: numba, params: *efforts}
      - {name: hnswlib, optional: true, params: *efforts}
      - {name: faiss, optional: true, params: *efforts}
      - {name: faiss_sq8, optional: true, params: *efforts}
      - {name: rabitqlib, optional: true, params: *efforts}
    data: {generator: gaussian, n: 3000, dimensions: [8, 12], queries: 200}
  - <<: *graph
    name: graph singly
    data: {generator: gaussian, n: 1000, dimensions: 67, clusters: 20, queries: 30, batch: 1, dtype: float64}
    params: {metric: cosine}
  - {<<: *graph, name: graph patches, data: {generator: patches, n: 5000, side: 12, queries: 200}}
