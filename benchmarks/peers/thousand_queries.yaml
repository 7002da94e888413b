name: thousand-queries
description: Exact search with 1,000 queries, on one and two threads. Copy this file into the directory of public test data.
measure: {rounds: 3, threads: [1, 2], seed: 5}
benchmarks:
  - &exact
    name: cosine patches
    problem: ann_index
    algorithm: exact
    backends: [cython, numba, {name: faiss, optional: true}, {name: sklearnex, optional: true}]
    data: {generator: patches, n: 2.3e4, side: 13, queries: 1000}
    params: {metric: cosine}
  - {<<: *exact, name: isotropic, params: {}, data: {generator: gaussian, n: 1.7e4, dimensions: [51, 301], queries: 1000}}
  - {<<: *exact, name: SIFT, params: {}, data: {file: sift/base.fvecs, query_file: sift/query.fvecs}}
