question: How do updates and test error change from 10 to 100 training points?
dataset: {name: random_line, n: [10, 100]}
order: random_mistake
tie: mistake
trials: 1000
