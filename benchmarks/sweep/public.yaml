name: sweep-public
description: Every problem on public data. Copy this file into the directory that the tests read it from.
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - &count_min
    name: sketch count-min counts
    problem: sketch
    algorithm: count_min
    backends: [cython, numba, numpy, {name: datasketches, optional: true}]
    data: &counts {file: words/counts_tiny.txt}
    params: &table {width: 10000, depth: 5}
  - {<<: *count_min, name: sketch count-min Moby Dick, data: &moby {text: words/moby_dick.txt}}
  - {name: sketch count-median Moby Dick, problem: sketch, algorithm: count_median,
     backends: &numpy [cython, numba, numpy], data: *moby, params: *table}
  - {name: sketch simple-count counts, problem: sketch, algorithm: simple_count, backends: *numpy, data: *counts}
  - {name: sketch MinHash Moby Dick, problem: sketch, algorithm: minhash, data: *moby,
     backends: [cython, numba, numpy, {name: rensa, optional: true}], params: {permutations: 128}}

  - &exact
    name: ann_index exact SIFT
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
    data: {file: sift/base.fvecs, query_file: sift/query.fvecs}
  - {<<: *exact, name: ann_index exact spam, data: &spam {file: kmeans/data.txt}}
  - &graph
    <<: *exact
    name: ann_index graph SIFT
    algorithm: graph
    backends:
      - {name: cython, params: &efforts {effort: [10, 14, 20, 28, 40]}}
      - {name: numba, params: *efforts}
      - {name: hnswlib, optional: true, params: *efforts}
      - {name: faiss, optional: true, params: *efforts}
      - {name: faiss_sq8, optional: true, params: *efforts}
      - {name: rabitqlib, optional: true, params: *efforts}
  - {<<: *graph, name: ann_index graph spam, data: *spam}

  - &kmeans
    name: clusterer k-means spam
    problem: clusterer
    algorithm: kmeans
    backends: [cython, numba, *sklearn, {name: sklearn_elkan, optional: true}, *sklearnex, *faiss]
    data: *spam
    params: {k: 10, init: kmeans/c1.txt, max_iter: 20, tol: 0}
  - {<<: *kmeans, name: clusterer k-means s1, data: &s1 {file: kmeans/s1.data.gz}, params: {k: 15}}
  - {<<: *kmeans, name: clusterer k-means SIFT, data: {file: sift/base.fvecs},
     params: {k: 100, init: random, max_iter: 10, tol: 0}}
  - &em {name: clusterer EM s1, problem: clusterer, algorithm: gmm, backends: &general [cython, numba, *sklearn],
         data: *s1, params: {k: 15}}
  - {<<: *em, name: clusterer EM wine, data: {file: tables/winequality-red.csv}, params: {k: 4, max_iter: 20}}
  - {<<: *em, name: clusterer spectral spiral, algorithm: spectral, data: {file: kmeans/spiral.data.gz},
     params: {k: 3, neighbours: 3}}
  - {<<: *em, name: clusterer spectral karate, algorithm: spectral, data: {graph: graphs/karate.mtx}, params: {k: 2}}

  - &tree
    name: tree_splitter exact Titanic
    problem: tree_splitter
    algorithm: tree
    backends: [cython, numba, *sklearn, &xgboost {name: xgboost, optional: true}]
    data: &titanic {file: tables/titanic.csv, target: Survived, drop: [Name, Ticket]}
  - {<<: *tree, name: tree_splitter exact wine, data: {file: tables/winequality-red.csv, target: quality}}
  - {<<: *tree, name: tree_splitter exact a9a, data: &a9a {file: libsvm/a9a}, params: {max_depth: 8}}
  - {<<: *tree, name: tree_splitter exact agaricus, data: {file: libsvm/agaricus.txt.train}, params: {max_depth: 2}}
  - &bins
    name: tree_splitter bins Titanic
    problem: tree_splitter
    algorithm: histogram_tree
    backends: [cython, numba, *xgboost, {name: lightgbm, optional: true}]
    data: *titanic
  - {<<: *bins, name: tree_splitter bins a9a, data: *a9a, params: {max_depth: 8}}

  - &logistic {name: sgd_model a9a, problem: sgd_model, algorithm: logistic, backends: *general,
               data: {file: libsvm/a9a, test_file: libsvm/a9a.t}}
  - {<<: *logistic, name: sgd_model agaricus,
     data: {file: libsvm/agaricus.txt.train, test_file: libsvm/agaricus.txt.test}}

  - &cora
    name: gnn_layer sum Cora
    problem: gnn_layer
    algorithm: aggregate
    backends: [cython, numba, scipy, {name: torch, optional: true}]
    data: {graph: graphs/cora.cites, nodes: graphs/cora.content.gz, undirected: true}
  - {<<: *cora, name: gnn_layer GCN Cora, algorithm: gcn}
  - {<<: *cora, name: gnn_layer SAGE Cora, algorithm: sage}
  - {<<: *cora, name: gnn_layer GAT Cora, algorithm: gat, params: {out_features: 8, heads: 8}}
  - &votes {<<: *cora, name: gnn_layer sum Wiki-Vote, data: {graph: graphs/Wiki-Vote.txt}}
  - {<<: *votes, name: gnn_layer GCN Wiki-Vote, algorithm: gcn}
  - {<<: *votes, name: gnn_layer pool Wiki-Vote, algorithm: pool}
  - {<<: *cora, name: gnn_layer mean karate, data: {graph: graphs/karate.mtx}, params: {reduce: mean, steps: 3}}
