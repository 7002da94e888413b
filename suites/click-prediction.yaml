name: click-prediction
description: >-
  The University of Washington's CSE 599 study of click prediction: step sizes, regularisation,
  hashing and personalisation, on generated logs of the real ones' shape.
backends: [cython]
measure: {rounds: 1}
benchmarks:
  # For the real logs: {log: train.txt, test_file: test.txt, test_labels: test_label.txt}
  - name: step sizes
    problem: sgd_model
    algorithm: logistic
    data: &logs {generator: clicks, n: 1e6}
    params: {learning_rate: [0.001, 0.01, 0.05]}

  - name: regularisation
    problem: sgd_model
    algorithm: logistic
    data: *logs
    params: {learning_rate: 0.05, l2: [0, 0.002, 0.004, 0.006, 0.008, 0.01, 0.012, 0.014]}

  - name: hashed
    problem: sgd_model
    algorithm: logistic
    data: *logs
    params: &hashing {learning_rate: 0.01, l2: 0.001, unhashed: 4, buckets: [97, 12289, 1572869]}

  - name: personalised
    problem: sgd_model
    algorithm: logistic
    data: *logs
    params: {<<: *hashing, personalise: true}

charts:
  - title: Weight norm against step size
    benchmarks: [step sizes]
    phase: fit
    kind: bar
    x: param.learning_rate
    y: metric.weight_norm
  - title: Test RMSE over that of predicting the click rate
    benchmarks: [step sizes]
    phase: fit
    x: param.learning_rate
    y: metric.rmse_over_baseline
    log_x: true
  - title: Test RMSE against lambda
    benchmarks: [regularisation]
    phase: fit
    x: param.l2
    y: metric.rmse
  - &buckets
    title: Test RMSE against buckets, on all users
    benchmarks: [hashed, personalised]
    phase: fit
    x: param.buckets
    y: metric.rmse
    hue: benchmark
    log_x: true
  - <<: *buckets
    title: Test RMSE against buckets, on returning users
    y: metric.returning_rmse
