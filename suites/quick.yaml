name: quick
description: A small race of every algorithm, on data that needs no download.
backends: [python, cython, numba]
measure: {precision: 0.05, budget: 3}
benchmarks:
  - name: count-min on words
    problem: sketch
    algorithm: count_min
    data: {generator: python_docs}
    params: {width: 1000, depth: 5}

  - name: count-min
    problem: sketch
    algorithm: count_min
    data: {generator: zipf, n: [1e2, 1e3, 1e4]}
    params: {width: 1000, depth: 5}

  - name: count-median
    problem: sketch
    algorithm: count_median
    data: {generator: zipf, n: 5000, deletions: 0.3}
    params: {width: 1000, depth: 5}

  - name: simple-count
    problem: sketch
    algorithm: simple_count
    data: {generator: zipf, n: 1000}
    params: {k: 128}

  - name: L0 sampler
    problem: sketch
    algorithm: l0_sampler
    data: {generator: zipf, n: 500, deletions: 0.5}

  - name: bottom-k
    problem: sketch
    algorithm: bottom_k
    data: {generator: vectors, n: 5000}

  - name: PPS sample
    problem: sketch
    algorithm: pps_sample
    data: {generator: vectors, n: 10000}

  - name: MinHash
    problem: sketch
    algorithm: minhash
    data: {generator: sets, n: 50, size: 30}
    params: {permutations: 64}

  - name: exact search
    problem: ann_index
    algorithm: exact
    data: {generator: gaussian, n: 2000, queries: 20, dimensions: 16}

  - name: LSH
    problem: ann_index
    algorithm: lsh
    data: {generator: patches, n: 500, queries: 10, side: 8}
    params: {metric: l1, tables: 5, bits: 16}

  - name: graph index
    problem: ann_index
    algorithm: graph
    data: {generator: gaussian, n: 120, queries: 20, dimensions: 16}
    params: {degree: 4, build_effort: 16, effort: 16}

  - name: k-means
    problem: clusterer
    algorithm: kmeans
    data: {generator: blobs, n: 1000}
    params: {k: 8, max_iter: 8}

  - name: streaming k-means
    problem: clusterer
    algorithm: stream_kmeans
    data: {generator: blobs, n: 1000, clusters: 4}
    params: {k: 4, max_iter: 5}

  - name: EM
    problem: clusterer
    algorithm: gmm
    data: {generator: three_gaussians, n: 300, variance: 10}
    params: {k: 3, max_iter: 3}

  - name: spectral clustering
    problem: clusterer
    algorithm: spectral
    data: {generator: communities, n: 200}
    params: {k: 4, restarts: 3}

  - name: best split
    problem: tree_splitter
    algorithm: best_split
    data: {generator: gaussian, n: 200, features: 4}

  - name: tree
    problem: tree_splitter
    algorithm: tree
    data: {generator: gaussian, n: 200, features: 4}
    params: {max_depth: 4}

  - name: histogram tree
    problem: tree_splitter
    algorithm: histogram_tree
    data: {generator: gaussian, n: 200, features: 4}
    params: {max_depth: 4}

  - name: logistic
    problem: sgd_model
    algorithm: logistic
    data: {generator: clicks, n: 1000}
    params: {l2: 0.001}

  - name: Kalman filter
    problem: sgd_model
    algorithm: kalman
    data: {generator: linear, n: 16, test_n: 16, steps: 20}
    params: {epochs: 2, batch_size: 8}

  - name: RNN
    problem: sgd_model
    algorithm: rnn
    data: {generator: nonlinear, n: 8, test_n: 8, steps: 20}
    params: {epochs: 2, batch_size: 4, hidden: 8}

  - name: aggregate
    problem: gnn_layer
    algorithm: aggregate
    data: &graph {generator: block_model, n: 200, degree: 6, features: 20, graphs: 10}
    params: {reduce: mean, steps: 2}

  - {name: GCN, problem: gnn_layer, algorithm: gcn, data: *graph}

  - {name: GraphSAGE, problem: gnn_layer, algorithm: sage, data: *graph}

  - {name: GAT, problem: gnn_layer, algorithm: gat, data: *graph}

  - {name: pool, problem: gnn_layer, algorithm: pool, data: *graph, params: {reduce: max}}

  - name: Janossy pooling
    problem: gnn_layer
    algorithm: janossy
    data: &small {generator: block_model, n: 60, degree: 4, features: 8}
    params: {out_features: 4, samples: 2}

  - name: node classifier
    problem: gnn_layer
    algorithm: node_classifier
    data: *small
    params: {hidden: 8, epochs: 4}
