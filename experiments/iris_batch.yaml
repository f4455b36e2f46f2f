question: How does batch gradient descent on the perceptron loss compare with the online rule?
dataset: {name: iris, positive: setosa}
rule: [online, batch]
order: file
lr: 0.01
max_epochs: 1000
