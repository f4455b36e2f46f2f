question: Does asking for a margin lower the test error?
dataset: {name: synthetic, n: 50, dim: 5, n_test: 1000, fresh: true}
learner:
  - perceptron
  - {_target_: margin_perceptron.margin_perceptron, margin: [1, 10]}
