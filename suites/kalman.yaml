name: kalman
description: >-
  Sahai's study: a filter learned by backpropagation through time against the classical Kalman
  predictor, and an RNN against both on a system that is not linear.
backends: [cython, numba]
measure: {rounds: 1}
benchmarks:
  - name: from true states
    problem: sgd_model
    algorithm: kalman
    data: &systems {generator: linear, noise: [0.25, 0.5, 1, 2], seed: [0, 1, 2]}
    expect: &near
      - {backend: cython, metric: mse_over_classical, at_most: 1.05}

  - name: from observations
    problem: sgd_model
    algorithm: kalman
    data: *systems
    params: {learn_from: observations}
    expect: *near

  - name: linear filter
    problem: sgd_model
    algorithm: kalman
    data: &folded {generator: nonlinear, states: 2, seed: [0, 1, 2]}
    params: &both {learn_from: [auto, observations]}

  - name: RNN
    problem: sgd_model
    algorithm: rnn
    data: *folded
    params: *both

charts:
  - title: Learned error over the classical predictor's
    benchmarks: [from true states, from observations]
    phase: fit
    x: data.noise
    y: metric.mse_over_classical
    hue: benchmark
    log_x: true
  - title: Held-out error on a non-linear system
    benchmarks: [linear filter, RNN]
    phase: fit
    kind: bar
    x: param.learn_from
    y: metric.mse
    hue: benchmark
