name: lsh-patches
description: >-
  LSH against linear search on 20 x 20 image patches by L1 distance, after assignment 1 of UT Austin's
  EE381V (2013). Its error measure is distance_ratio: the distances found over the true ones.
backends: [cython, numba]
benchmarks:
  - name: linear search
    problem: ann_index
    algorithm: exact
    data: &patches {generator: patches, n: 59500, queries: 10}
    params: {metric: l1, k: 3}
    measure: &timed {precision: 0.1, budget: 3}

  - name: lsh
    problem: ann_index
    algorithm: lsh
    data: *patches
    params: {metric: l1, k: 3, tables: 10, bits: 24}
    measure: *timed

  # Ten queries give a noisy error, so each point is the mean over five draws of the hash functions.
  - name: tables
    problem: ann_index
    algorithm: lsh
    backends: [cython]
    data: *patches
    params: {metric: l1, k: 3, tables: [10, 12, 14, 16, 18, 20], bits: 24, seed: [0, 1, 2, 3, 4]}
    measure: {rounds: 1}

  - name: bits
    problem: ann_index
    algorithm: lsh
    backends: [cython]
    data: *patches
    params: {metric: l1, k: 3, tables: 10, bits: [16, 18, 20, 22, 24], seed: [0, 1, 2, 3, 4]}
    measure: {rounds: 1}

  - name: ten neighbours
    problem: ann_index
    algorithm: lsh
    data: *patches
    backends: [{name: cython, label: lsh}]
    params: {metric: l1, k: 10, tables: 10, bits: 24}
    measure: {rounds: 1}

charts:
  - title: Seconds for ten queries
    kind: bar
    x: algorithm
    y: time_s
    hue: backend
    phase: query
    benchmarks: [linear search, lsh]
  - {title: Error against tables, x: param.tables, y: metric.distance_ratio, benchmarks: [tables]}
  - {title: Error against bits, x: param.bits, y: metric.distance_ratio, benchmarks: [bits]}
