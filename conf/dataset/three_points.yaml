name: three_points
