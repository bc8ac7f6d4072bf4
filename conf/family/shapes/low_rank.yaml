model: {_target_: modelcomp.shapes.LowRank, rank: "${rank}"}
grid:
  rank: [1, 2, 4, 8, 16, 32, 64, 96, 125]
