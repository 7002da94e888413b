name: targets-leads
description: Search, k-means and graph layers against the fastest peer on each shape, with speed targets.
measure: {rounds: 5}
benchmarks:
  - &exact
    name: exact patches
    problem: ann_index
    algorithm: exact
    backends: [cython, numba, &faiss {name: faiss, optional: true}, &sklearnex {name: sklearnex, optional: true}]
    data: {generator: patches, n: 3e4, side: 18, queries: 300}
    params: {metric: [l2, cosine]}
    expect:
      - {backend: [cython, numba], phase: query, speedup: 4, over: [faiss, sklearnex]}
  - <<: *exact
    name: exact patches, one query a call
    backends: [cython, numba, *faiss, &sq8 {name: faiss_sq8, optional: true}, {name: faiss_panorama, optional: true}]
    data: {generator: patches, n: 3e4, side: 16, queries: 30, batch: 1}
    params: {}
    expect:
      - {backend: [cython, numba], phase: query, speedup: 4, over: [faiss, faiss_sq8, faiss_panorama]}
  - &isotropic
    <<: *exact
    name: exact isotropic, 3 dimensions
    backends: [cython, numba, scipy, *sklearnex, {name: pykdtree, optional: true}]
    data: {generator: gaussian, n: 1e5, dimensions: 3, queries: 5000}
    params: {}
    expect:
      - {backend: [cython, numba], phase: query, speedup: 2, over: [scipy, sklearnex, pykdtree]}
  - {<<: *isotropic, name: 'exact isotropic, 8 dimensions', data: {generator: gaussian, n: 1e5, dimensions: 8, queries: 300}}
  - &wide
    <<: *exact
    name: exact isotropic, 16 dimensions
    data: {generator: gaussian, n: 1e5, dimensions: 16, queries: 300}
    params: {}
    expect:
      - {backend: [cython, numba], phase: query, speedup: 2, over: [faiss, sklearnex]}
  - {<<: *wide, name: 'exact isotropic, 128 dimensions', data: {generator: gaussian, n: 5e4, dimensions: 128, queries: 200}}
  - {<<: *wide, name: 'exact isotropic, 768 dimensions', data: {generator: gaussian, n: 1e4, dimensions: 768, queries: 200}}

  - name: graph
    problem: ann_index
    algorithm: graph
    backends: [cython, numba, {name: rabitqlib, optional: true}]
    data: {generator: patches, n: 2e4, queries: 300}
    params: {effort: [16, 24, 32, 48, 64, 96, 128, 192, 256]}
    # A build takes seconds.
    measure: {rounds: 1}
    expect:
      - {backend: [cython, numba], phase: query, speedup: 1.5, over: rabitqlib, at_quality: 0.95}
      - {backend: [cython, numba], phase: query, speedup: 1.5, over: rabitqlib, at_quality: 0.99}

  - name: k-means
    problem: clusterer
    algorithm: kmeans
    backends: [cython, numba, {name: sklearn, optional: true}, *sklearnex, *faiss]
    data: {generator: blobs, n: 1e4, dimensions: [45, 128, 384], clusters: 50, separation: 0.4, dtype: float32}
    params: {k: [64, 200], init: random, max_iter: 10}
    expect:
      - {backend: [cython, numba], speedup: 2, over: [sklearn, sklearnex, faiss]}

  - &layer
    name: layer sum
    problem: gnn_layer
    algorithm: aggregate
    backends: [cython, numba, {name: torch, optional: true}]
    data: {generator: block_model, n: 1e5, degree: 10, mixing: 1, features: 64}
    expect:
      - {backend: [cython, numba], phase: forward, speedup: 2, over: torch}
  - {<<: *layer, name: layer GCN, algorithm: gcn, params: {out_features: 64}}
  - {<<: *layer, name: layer GAT, algorithm: gat, params: {out_features: 64}}
