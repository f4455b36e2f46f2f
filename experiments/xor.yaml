question: Can a kernel solve XOR, which no line separates?
dataset: xor
learner: [perceptron, {name: kernel, degree: [1, 2, 3]}]
max_epochs: 1000
metric: failures
