question: Is a training sample the best start?
dataset: [bands, bands_large]
init: [zero, sample, mean, uniform]
trials: auto
claims:
  - {text: Starting from a sample is best, factor: init, level: sample, below: 1}
