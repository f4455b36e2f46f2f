question: On noisy data, do the best weights seen generalise better than the last?
dataset: {name: synthetic, n: 500, dim: 4, margin: 0, noise: 0.1, n_test: 2000, fresh: true}
rule: [online, pocket]
order: random_mistake
max_modifications: [50, 100]
trials: 1000
