name: sweep-sketch
description: Every sketch beside its peers, on tiny to long streams and sets.
backends: [cython, numba, numpy]
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - &count_min
    name: count-min
    problem: sketch
    algorithm: count_min
    backends: [cython, numba, numpy, {name: datasketches, optional: true}]
    data: {generator: zipf, n: [10, 1000, 1e5]}
    params: {width: 2048, depth: 5}
  - {<<: *count_min, name: count-min words, data: {generator: python_docs}}
  # From here on DataSketches is many times slower than NumPy.
  - &long
    name: count-min long
    problem: sketch
    algorithm: count_min
    data: {generator: zipf, n: 6e6, skew: [0, 1.4]}
    params: {width: 30011, depth: 3}
  - {<<: *long, name: count-min 160 MB, data: &flat {generator: zipf, n: 2e6, skew: 0.6}, params: {width: 4e6}}
  - {<<: *long, name: count-min one row, data: *flat, params: {width: 7, depth: 1}}
  - <<: *long
    name: count-min prime
    data: {generator: zipf, n: 3e5}
    params: {width: 10000, prime: 123457, hash_params: [[3, 1561], [17, 277], [38, 394]]}

  - name: count-median
    problem: sketch
    algorithm: count_median
    data: {generator: zipf, n: [30, 2e4, 3e6], skew: 0.9, deletions: 0.4}
    params: {width: 4099, depth: 8}
  - name: count-median deep
    problem: sketch
    algorithm: count_median
    data: {generator: zipf, n: 1e5, deletions: 0.1}
    params: {width: 100, depth: 61}

  - name: simple-count
    problem: sketch
    algorithm: simple_count
    data: {generator: zipf, n: [30, 2e4, 2e6], deletions: [0, 0.3]}
    params: {k: 200}
  - name: simple-count sizes
    problem: sketch
    algorithm: simple_count
    data: {generator: zipf, n: 5e4, universe: 500}
    params: {k: [1, 5000]}
  - name: simple-count skewed
    problem: sketch
    algorithm: simple_count
    data: {generator: zipf, n: [333, 7e5], skew: 1.9}
    params: {k: 1031}

  - {name: L0, problem: sketch, algorithm: l0_sampler, backends: &ours [cython, numba],
     data: {generator: zipf, n: [30, 2e4, 3e6], deletions: 0.4}}
  - {name: bottom-k, problem: sketch, algorithm: bottom_k, backends: *ours,
     data: &vectors {generator: vectors, n: [30, 2e4, 3e6]}}
  - {name: PPS, problem: sketch, algorithm: pps_sample, backends: *ours, data: *vectors}

  - &minhash
    name: MinHash
    problem: sketch
    algorithm: minhash
    backends: [cython, numba, numpy, {name: rensa, optional: true}]
    data: {generator: sets, n: [4, 5000], size: [3, 250]}
    params: {permutations: 128}
  - {<<: *minhash, name: MinHash odd, data: {generator: sets, n: 1500, size: 70}, params: {permutations: [7, 1000]}}
  - {<<: *minhash, name: MinHash huge sets, data: {generator: sets, n: 20, size: 1e5}}
  - {<<: *minhash, name: MinHash many sets, data: {generator: sets, n: 1e5, size: 12}}
