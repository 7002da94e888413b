name: clusterer
description: Streaming k-means beside batch k-means, and spectral clustering of points and graphs.
backends: [cython, numba]
measure: {precision: 0.1, budget: 1}
benchmarks:
  - name: batch
    problem: clusterer
    algorithm: kmeans
    data: &blobs {generator: blobs, n: [1e4, 1e5], dimensions: 8, clusters: 16, separation: 2}
    params: &best_of_three {k: 16, restarts: 3}

  - name: streamed
    problem: clusterer
    algorithm: stream_kmeans
    data: *blobs
    params: *best_of_three

  - name: rings
    problem: clusterer
    algorithm: spectral
    backends: &spectral [cython, numba, {name: sklearn, optional: true}]
    data: {generator: rings, n: 5000, noise: 0.15}
    params: {k: 3}

  - name: communities
    problem: clusterer
    algorithm: spectral
    backends: *spectral
    data: {generator: communities, n: 1500, mixing: 0.4}
    params: {k: 4}

charts:
  - title: The cost of streaming, over that of batch k-means
    benchmarks: [streamed]
    x: data.n
    y: metric.cost_over_batch
    log_x: true
