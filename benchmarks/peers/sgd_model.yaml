name: targets-sgd_model
description: SGD beside scikit-learn and PyTorch, taking the same steps on one thread, with speed targets.
measure: {precision: 0.1, budget: 2}
benchmarks:
  - name: logistic on clicks
    problem: sgd_model
    algorithm: logistic
    backends: [cython, numba, {name: sklearn, optional: true}]
    data: {generator: clicks, n: 1e6, test_share: 0.1}
    params: {learning_rate: 0.01, l2: 0.001}
    expect:
      - {backend: [cython, numba], phase: fit, speedup: 2.5, over: sklearn}
      - &cython {backend: cython, phase: fit, speedup: 0.667, over: numba}
      - &numba {backend: numba, phase: fit, speedup: 0.667, over: cython}

  - name: kalman, 4 states
    problem: sgd_model
    algorithm: kalman
    backends: &filters [cython, numba, {name: torch, optional: true}]
    data: &small {generator: linear, states: 4, observed: 2}
    params: &training {epochs: 4, batch_size: 32}
    expect: &tenfold
      - {backend: [cython, numba], phase: fit, speedup: 10, over: torch}
      - *cython
      - *numba

  - name: kalman, 32 states
    problem: sgd_model
    algorithm: kalman
    backends: *filters
    data: &large {generator: linear, states: 32, observed: 16}
    params: *training
    expect: *tenfold

  - name: rnn, 4 states
    problem: sgd_model
    algorithm: rnn
    backends: *filters
    data: *small
    params: *training
    expect: *tenfold

  - name: rnn, 32 states
    problem: sgd_model
    algorithm: rnn
    backends: *filters
    data: *large
    params: *training
    expect: *tenfold
