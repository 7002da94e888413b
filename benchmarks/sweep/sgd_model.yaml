name: sweep-sgd_model
measure: {rounds: 3, threads: [1, 2]}
benchmarks:
  - &clicks
    name: clicks
    problem: sgd_model
    algorithm: logistic
    backends: [cython, numba, {name: sklearn, optional: true}]
    data: {generator: clicks, n: [40, 1e4, 4e5]}
    params: {l2: 0.001}
  - {<<: *clicks, name: clicks float32, data: {generator: clicks, n: 1e5, dtype: float32}}
  - {<<: *clicks, name: short rows, data: {generator: clicks, n: 1e5, tokens: 2, vocabulary: 300}}
  - {<<: *clicks, name: long rows, data: {generator: clicks, n: 5000, tokens: 400, test_share: 1}}
  - {<<: *clicks, name: 48 MB of weights, data: {generator: clicks, n: 5e4, vocabulary: 6e6}}
  - &middling {<<: *clicks, name: strong decay, data: {generator: clicks, n: 2e4}, params: {l2: 8}}
  - {<<: *middling, name: hashed, params: {buckets: 12289, unhashed: 4}}
  - {<<: *middling, name: personalised, params: {buckets: 1572869, unhashed: 4, personalise: true}}
  - {<<: *middling, name: penalties, backends: [cython, numba], params: {l2: 0.001, penalties: {0: 0, 1: 0, 3: 0.1}}}

  - &dense
    <<: *clicks
    name: dense
    data: {generator: gaussian, n: [40, 2.5e5], dimensions: 21, test_share: 1, dtype: [float32, float64]}
  - {<<: *dense, name: narrow, data: {generator: gaussian, n: 1e5, dimensions: 3}}
  - <<: *dense
    name: wide
    data: {generator: gaussian, n: [500, 12000], dimensions: 1001, test_share: 1, dtype: [float32, float64]}
    params: {learning_rate: 0.001}

  - &kalman
    name: kalman
    problem: sgd_model
    algorithm: kalman
    backends: [cython, numba, {name: torch, optional: true}]
    data: &small {generator: linear, n: 64}
    params: {epochs: 2}
  - {<<: *kalman, name: kalman tiny, data: &tiny {generator: linear, n: 3, test_n: 1, steps: 5}}
  - {<<: *kalman, name: kalman 32, data: &large {generator: linear, states: 32, observed: 16, dtype: [float32, float64]}}
  - <<: *kalman
    name: kalman 60 MB
    data: &many {generator: linear, n: 3072, test_n: 1024, states: 32, observed: 16}
    params: &big_batches {epochs: 1, batch_size: 256}
  - <<: *kalman
    name: kalman long
    data: {generator: linear, n: 2, test_n: 2, steps: 500, states: 11, observed: 5}
    params: {epochs: 1, batch_size: 1, learn_from: observations}
  - &wide
    <<: *kalman
    name: kalman 150
    data: {generator: linear, n: 64, test_n: 64, steps: 20, states: 150, observed: 37, dtype: float32}
    params: {epochs: 1, learning_rate: 0.001}

  - &rnn {<<: *kalman, name: rnn, algorithm: rnn}
  - {<<: *rnn, name: rnn tiny, data: *tiny}
  - {<<: *rnn, name: rnn 32, data: *large}
  - {<<: *rnn, name: rnn 60 MB, data: *many, params: *big_batches}
  - <<: *rnn
    name: rnn 200 units
    data: {generator: nonlinear, n: 70, steps: 30, states: 6, observed: 3}
    params: {epochs: 1, hidden: 200, learn_from: observations}
