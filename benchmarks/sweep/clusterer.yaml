name: sweep-clusterer
backends:
  - cython
  - numba
  - &sklearn {name: sklearn, optional: true}
  - {name: sklearn_elkan, optional: true}
  - &sklearnex {name: sklearnex, optional: true}
  - &faiss {name: faiss, optional: true}
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - &kmeans
    name: k-means
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: [100, 3000], dimensions: 2, clusters: 5, separation: 2, dtype: [float32, float64]}
    params: {k: 5, init: random, max_iter: 10}
  - <<: *kmeans
    name: k-means defaults
    data: {generator: blobs, n: [150, 2e4], dimensions: 13, clusters: 8, separation: 1}
    params: {k: 8}
  - <<: *kmeans
    name: k-means restarts
    data: {generator: blobs, n: 1800, dimensions: 64, clusters: 10, separation: 0.5, weighted: true}
    params: {k: 10, restarts: 4, max_iter: 10, tol: 0}
  - <<: *kmeans
    name: k-means tol
    data: {generator: blobs, n: 5e4, dimensions: 3, clusters: 30, offset: 1e6}
    params: {k: 30, tol: 1e-3}
  - <<: *kmeans
    name: k-means wide
    data: {generator: blobs, n: 3000, dimensions: 784, clusters: 10, separation: 0.1, dtype: [float32, float64]}
    params: {k: 10, init: random, max_iter: 8}
  - <<: *kmeans
    name: k-means two centres
    data: {generator: blobs, n: 1e5, dimensions: [1, 50], clusters: 2, separation: 0.2, dtype: float32}
    params: {k: 2, init: random, max_iter: 8}
  # The large cases leave out Elkan's bounds, which are the fastest in no smaller one.
  - &large
    <<: *kmeans
    name: k-means many centres
    backends: [cython, numba, *sklearn, *sklearnex, *faiss]
    data: {generator: blobs, n: 2e4, dimensions: [8, 60], clusters: 100, separation: 1, dtype: float32}
    params: {k: 1000, init: random, max_iter: 4}
  - <<: *large
    name: k-means embeddings
    data: {generator: blobs, n: 1e4, dimensions: 384, clusters: 50, separation: 0.2, dtype: float32}
    params: {k: [64, 200], init: random, max_iter: 5}
  - <<: *large
    name: k-means 51 MB
    data: {generator: blobs, n: 4e5, dimensions: 32, clusters: 20, separation: 0.5, dtype: float32}
    params: {k: 20, init: random, max_iter: 3}

  - name: stream
    problem: clusterer
    algorithm: stream_kmeans
    backends: [cython, numba]
    data: {generator: blobs, n: [300, 1e5], dimensions: 10, separation: 2}
    params: {k: 8}

  - &em
    name: EM
    problem: clusterer
    algorithm: gmm
    backends: &general [cython, numba, *sklearn]
    data: {generator: three_gaussians, n: [100, 3e4], variance: 10, dtype: float32}
    params: {k: 3}
  - <<: *em
    name: EM many components
    data: {generator: blobs, n: 5000, dimensions: 5, clusters: 50, separation: 2}
    params: {k: 50, init: random, max_iter: 3, tol: 0}
  - <<: *em
    name: EM wide
    data: {generator: blobs, n: 4000, dimensions: [30, 100, 300], clusters: 3, separation: 0.3}
    params: &brief {k: 3, init: random, max_iter: 2, tol: 0}
  - <<: *em
    name: EM 38 MB
    data: {generator: blobs, n: 4e5, dimensions: 12, clusters: 2, separation: 1}
    params: {<<: *brief, k: 2, max_iter: 1}

  - &spectral
    name: spectral rings
    problem: clusterer
    algorithm: spectral
    backends: *general
    data: {generator: rings, n: [200, 5000], noise: 0.17}
    params: {k: 3}
  - <<: *spectral
    name: spectral blobs
    data: {generator: blobs, n: 1500, dimensions: [6, 40], clusters: 6, separation: 0.7, dtype: float32}
    params: {k: 6}
  - <<: *spectral
    name: spectral graph
    data: {generator: communities, n: [60, 1500], mixing: 0.3}
    params: {k: 4}
