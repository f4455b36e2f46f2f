# @package hydra
# A sweep has one folder. Setting either of these is another way to set `output`.
run:
  dir: auto
sweep:
  dir: auto
  subdir: ${hydra.job.num}
