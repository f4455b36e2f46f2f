# The perceptron.
