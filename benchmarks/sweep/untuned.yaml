name: sweep-untuned
description: Shapes that no code was tuned on. Once one has been, move it to its problem's suite and draw another.
measure: {rounds: 3, threads: [1, 2], seed: 5}
benchmarks:
  - &count_min
    name: sketch count-min
    problem: sketch
    algorithm: count_min
    backends: [cython, numba, numpy]
    data: {generator: zipf, n: [421, 8.3e4, 4.7e6], skew: 0.8, universe: 270001}
    params: {width: 6007, depth: 4}
  - {<<: *count_min, name: sketch count-median, algorithm: count_median,
     data: {generator: zipf, n: [2900, 1.3e6], skew: 1.3, deletions: 0.15}, params: {width: 190001, depth: 7}}
  - {<<: *count_min, name: sketch simple-count, algorithm: simple_count,
     data: {generator: zipf, n: [1700, 3.1e5], skew: 0.7, deletions: 0.05}, params: {k: 391}}
  - {name: sketch MinHash, problem: sketch, algorithm: minhash,
     backends: [cython, numba, numpy, {name: rensa, optional: true}],
     data: {generator: sets, n: [37, 6100], size: [19, 530]}, params: {permutations: 200}}

  - &exact
    name: ann_index exact
    problem: ann_index
    algorithm: exact
    backends:
      - cython
      - numba
      - scipy
      - &faiss {name: faiss, optional: true}
      - {name: faiss_sq8, optional: true}
      - {name: faiss_panorama, optional: true}
      - &sklearn {name: sklearn, optional: true}
      - &sklearnex {name: sklearnex, optional: true}
      - {name: pykdtree, optional: true}
    data: {generator: gaussian, n: [610, 9.1e4], dimensions: [5, 101], queries: 70}
    params: {k: 7}
  - {<<: *exact, name: ann_index exact cosine, params: {metric: cosine, k: 33},
     data: {generator: gaussian, n: 7300, dimensions: 259, queries: 21, batch: 3, dtype: float64}}
  - <<: *exact
    name: ann_index graph
    algorithm: graph
    backends:
      - {name: cython, params: &efforts {effort: [10, 14, 20, 28, 40, 64, 100]}}
      - {name: numba, params: *efforts}
      - {name: hnswlib, optional: true, params: *efforts}
      - {name: faiss, optional: true, params: *efforts}
      - {name: rabitqlib, optional: true, params: *efforts}
    data: {generator: gaussian, n: 4700, dimensions: [19, 83], clusters: 35, queries: 120, batch: [1, 120]}

  - &kmeans
    name: clusterer k-means
    problem: clusterer
    algorithm: kmeans
    backends: [cython, numba, *sklearn, {name: sklearn_elkan, optional: true}, *sklearnex, *faiss]
    data: {generator: blobs, n: [430, 7.1e4], dimensions: [4, 141], clusters: 17, separation: 0.4, dtype: float32}
    params: {k: 23, init: random, max_iter: 6}
  - {<<: *kmeans, name: clusterer k-means seeded, params: {k: 57, max_iter: 15},
     data: {generator: blobs, n: 1.3e4, dimensions: 27, clusters: 9, separation: 0.8}}
  - &em {name: clusterer EM, problem: clusterer, algorithm: gmm, backends: &general [cython, numba, *sklearn],
         data: {generator: blobs, n: [390, 1.7e4], dimensions: [3, 43], clusters: 5, separation: 0.6},
         params: {k: 5, max_iter: 4, tol: 0}}
  - {<<: *em, name: clusterer spectral, algorithm: spectral, params: {k: 5},
     data: {generator: blobs, n: 2300, dimensions: 15, clusters: 5, separation: 0.6}}

  - &tree
    name: tree_splitter exact
    problem: tree_splitter
    algorithm: tree
    backends: [cython, numba, *sklearn, &xgboost {name: xgboost, optional: true}]
    data: {generator: gaussian, n: [310, 2.3e4], features: [7, 45], dtype: float64}
    params: {max_depth: 7}
  - <<: *tree
    name: tree_splitter bins
    algorithm: histogram_tree
    backends: [cython, numba, *xgboost, {name: lightgbm, optional: true}]
    data: {generator: gaussian, n: [2700, 2.9e5], features: [9, 37], missing: 0.02}

  - &logistic {name: sgd_model clicks, problem: sgd_model, algorithm: logistic, backends: *general,
               data: {generator: clicks, n: [730, 1.9e5], tokens: 33, vocabulary: 5.3e4}, params: {l2: 0.01}}
  - {<<: *logistic, name: sgd_model dense,
     data: {generator: gaussian, n: 3.7e4, dimensions: [9, 290], dtype: [float32, float64]}}
  - &kalman
    name: sgd_model kalman
    problem: sgd_model
    algorithm: kalman
    backends: [cython, numba, &torch {name: torch, optional: true}]
    data: {generator: linear, n: 90, steps: 37, states: [7, 53], observed: 9}
    params: {epochs: 1, learning_rate: 0.001}
  - {<<: *kalman, name: sgd_model rnn, algorithm: rnn}

  - &mean
    name: gnn_layer mean
    problem: gnn_layer
    algorithm: aggregate
    backends: [cython, numba, scipy, *torch]
    data: {generator: power_law, n: [1300, 1.1e5], degree: 13, features: [10, 83]}
    params: {reduce: mean}
  - &gcn {<<: *mean, name: gnn_layer GCN, algorithm: gcn, params: {out_features: 40},
          data: {generator: block_model, n: [470, 3.9e4], degree: 11, features: [13, 170]}}
  - {<<: *gcn, name: gnn_layer SAGE, algorithm: sage,
     data: &doubles {generator: power_law, n: 1.7e4, degree: 6, features: 57, dtype: float64}}
  - {<<: *gcn, name: gnn_layer GAT, algorithm: gat, data: *doubles, params: {out_features: 12, heads: 5}}
  - {<<: *mean, name: gnn_layer pool, algorithm: pool, params: {reduce: max},
     data: {generator: block_model, n: 5.3e4, degree: 2, features: 29, graphs: 610}}
