name: peers-ann_index
description: Nearest neighbours beside Faiss, hnswlib, SymphonyQG, oneDAL and three KD-trees.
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
measure: {precision: 0.1, budget: 2}
benchmarks:
  - name: exact L1 on 8-bit patches
    problem: ann_index
    algorithm: exact
    backends: [cython, numba, {name: faiss, optional: true}]
    data: {generator: patches, n: 59500, queries: 40}
    params: {metric: l1}

  - name: exact L2 on 8-bit patches
    problem: ann_index
    algorithm: exact
    data: &patches {generator: patches, n: 59500, queries: 1000}

  - name: exact L2 on floats, one query a call
    problem: ann_index
    algorithm: exact
    data: {generator: gaussian, n: [1e4, 1e5], dimensions: 128, queries: 10, batch: 1}

  - name: exact L2 on floats, few dimensions
    problem: ann_index
    algorithm: exact
    data: {generator: gaussian, n: 1e5, dimensions: [3, 16], queries: 300}

  - name: exact L2 on wide floats
    problem: ann_index
    algorithm: exact
    backends: [cython, numba, {name: faiss, optional: true}, {name: sklearnex, optional: true}]
    data: {generator: gaussian, n: 2e4, dimensions: 768, queries: 1000}

  - name: graph on patches
    problem: ann_index
    algorithm: graph
    backends:
      - cython
      - numba
      - {name: hnswlib, optional: true}
      - {name: rabitqlib, optional: true}
      - {name: faiss, optional: true}
      - {name: faiss_sq8, optional: true}
    data: *patches
    params: {effort: [16, 24, 32, 40, 48, 56, 64, 128, 256]}
    # A peer takes over ten seconds to build, so five rounds would take many minutes.
    measure: {rounds: 1, timeout: 120}
