name: kmeans-vs-em
description: >-
  Caramanis and Sanghavi's study: k-means, EM, and EM started from k-means (algorithm B), on samples
  of 300 points from a mixture of three Gaussians.
backends: [cython]
measure: {rounds: 1}
benchmarks:
  - name: k-means
    problem: clusterer
    algorithm: kmeans
    data: &samples
      generator: three_gaussians
      variance: [1, 2, 5, 10, 15, 20, 25, 30]
      seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
    params: {k: 3, init: &means [[0, 0], [10, 15], [16, 0]]}

  - name: EM
    problem: clusterer
    algorithm: gmm
    data: *samples
    params: {k: 3, init: *means}

  - name: algorithm B
    problem: clusterer
    algorithm: gmm
    data: *samples
    params: {k: 3, init: kmeans, kmeans_init: *means}

  - name: EM on one sample
    problem: clusterer
    algorithm: gmm
    backends: [python, cython, numba]
    data: {generator: three_gaussians, variance: 2}
    params: {k: 3, init: *means}

charts:
  - title: Probability of error against variance
    benchmarks: &compared [k-means, EM, algorithm B]
    x: data.variance
    y: metric.error
    hue: benchmark
  - title: Run time against variance
    benchmarks: *compared
    x: data.variance
    y: time_s
    hue: benchmark
