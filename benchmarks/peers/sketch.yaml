name: targets-sketch
description: The sketches beside NumPy, Apache DataSketches, datasketch and Rensa, with speed targets.
backends: [cython, numba, numpy]
measure: {precision: 0.1, budget: 2}
benchmarks:
  - name: count-min
    problem: sketch
    algorithm: count_min
    backends: [cython, numba, numpy, {name: datasketches, optional: true}]
    data: {generator: zipf, n: 5e6}
    params: {width: 10000, depth: 5}
    expect:
      - {backend: [cython, numba], phase: update, speedup: 20, over: datasketches}
      - {backend: [cython, numba], phase: update, speedup: 8, over: numpy}
      - {backend: cython, phase: update, speedup: 0.667, over: numba}
      - {backend: numba, phase: update, speedup: 0.667, over: cython}

  - name: count-median
    problem: sketch
    algorithm: count_median
    data: {generator: zipf, n: 5e6, deletions: [0, 0.3]}
    params: {width: 10000, depth: 5}
    expect:
      - {backend: [cython, numba], phase: update, speedup: 8, over: numpy}

  - name: simple-count
    problem: sketch
    algorithm: simple_count
    data: {generator: zipf, n: 5e6}
    params: {k: 256}
    expect:
      - {backend: [cython, numba], speedup: 8, over: numpy}

  - name: MinHash
    problem: sketch
    algorithm: minhash
    backends: [cython, numba, numpy, {name: datasketch, optional: true}, {name: rensa, optional: true}]
    data: {generator: sets, n: 2000, size: [10, 100, 1000]}
    params: {permutations: 128}
    expect:
      - {backend: [cython, numba], phase: update, speedup: 2, over: [numpy, datasketch, rensa]}
