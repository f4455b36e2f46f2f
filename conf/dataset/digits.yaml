name: digits
positive: null
negative: null
features: null
exclude: null
test_fraction: null
n: null
fresh: null
