name: sketch
description: Sketches across stream lengths, skews and table sizes, and their error against memory.
backends: [cython, numba]
measure: {precision: 0.1, budget: 2}
benchmarks:
  - name: stream length
    problem: sketch
    algorithm: count_min
    data: {generator: zipf, n: [1e3, 1e4, 1e5, 1e6, 1e7]}
    params: {width: 10000, depth: 5}

  - name: skew
    problem: sketch
    algorithm: count_min
    data: {generator: zipf, n: 2e6, skew: [0, 0.8, 1.1, 2]}
    params: {width: 10000, depth: 5}

  # From 20 kB, inside the first-level cache, to 80 MB, outside all of them.
  - name: table size
    problem: sketch
    algorithm: count_min
    data: {generator: zipf, n: 2e6, skew: 0}
    params: {width: [500, 1e4, 2e5, 2e6], depth: 5}

  - name: count-median
    problem: sketch
    algorithm: count_median
    data: {generator: zipf, n: [1e4, 1e6], deletions: 0.3}
    params: {width: 10000, depth: 9}

  - name: simple-count
    problem: sketch
    algorithm: simple_count
    data: {generator: zipf, n: [1e4, 1e6]}
    params: {k: 1024}

  - name: L0 sampler
    problem: sketch
    algorithm: l0_sampler
    data: {generator: zipf, n: [1e4, 1e6], deletions: 0.5}

  - name: bottom-k
    problem: sketch
    algorithm: bottom_k
    data: {generator: vectors, n: [1e4, 1e6]}

  - name: PPS sample
    problem: sketch
    algorithm: pps_sample
    data: {generator: vectors, n: [1e4, 1e6]}
    params: {alpha: 0.01}

  - name: MinHash
    problem: sketch
    algorithm: minhash
    data: {generator: sets, n: 2000, size: [10, 100, 1000]}

  - name: count-min error
    problem: sketch
    algorithm: count_min
    backends: [cython]
    measure: {rounds: 1}
    data: {generator: python_docs}
    params: {width: [50, 200, 800, 3200], depth: 5}

  - name: count-median error
    problem: sketch
    algorithm: count_median
    backends: [cython]
    measure: {rounds: 1}
    data: {generator: python_docs}
    params: {width: [50, 200, 800, 3200], depth: 5}

  - name: simple-count error
    problem: sketch
    algorithm: simple_count
    backends: [cython]
    measure: {rounds: 1}
    data: {generator: python_docs}
    params: {k: [250, 1000, 4000, 16000]}

charts:
  - title: Error against memory
    benchmarks: [count-min error, count-median error, simple-count error]
    x: metric.table_bytes
    y: metric.mean_error
    hue: algorithm
    phase: query
    log_x: true
    log_y: true
