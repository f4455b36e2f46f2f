name: image
path: ???
n: 100
positive: null
negative: null
test_fraction: null
fresh: null
