name: peers-sgd_model
description: SGD beside scikit-learn and PyTorch, taking the same steps on one thread.
measure: {precision: 0.1, budget: 2}
benchmarks:
  - name: logistic on clicks
    problem: sgd_model
    algorithm: logistic
    backends: [cython, numba, {name: sklearn, optional: true}]
    data: {generator: clicks, n: 1e6, test_share: 0.1}
    params: {learning_rate: 0.01, l2: 0.001}

  - name: kalman, 4 states
    problem: sgd_model
    algorithm: kalman
    backends: &filters [cython, numba, {name: torch, optional: true}]
    data: &small {generator: linear, states: 4, observed: 2}
    params: &training {epochs: 4, batch_size: 32}

  - name: kalman, 32 states
    problem: sgd_model
    algorithm: kalman
    backends: *filters
    data: &large {generator: linear, states: 32, observed: 16}
    params: *training

  - name: rnn, 4 states
    problem: sgd_model
    algorithm: rnn
    backends: *filters
    data: *small
    params: *training

  - name: rnn, 32 states
    problem: sgd_model
    algorithm: rnn
    backends: *filters
    data: *large
    params: *training
