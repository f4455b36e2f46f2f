question: How much of the slow convergence comes from data that lie far from the origin?
dataset: bands
scale: [none, center, standard]
order: [shuffled, sorted]
