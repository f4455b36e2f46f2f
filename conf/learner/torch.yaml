_target_: perceptron_lab.learners.torch_model.sgd_step
