question: Which way of visiting the samples converges soonest?
dataset: bands
order: [shuffled, sorted, grouped, file, shuffled_once, replacement, random_mistake]
