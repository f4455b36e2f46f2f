question: What do 100 epochs learn from points labelled by a line plus noise?
dataset: {name: noisy_line, n: 100, n_test: 1000, fresh: true}
rule: [online, batch]
lr: 0.01
max_epochs: 100
