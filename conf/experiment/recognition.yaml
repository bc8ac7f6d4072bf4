# @package _global_
defaults:
  - /data: outlines
  - _self_

data:
  # Takes each label from the outline's name, by a regular expression: '^[a-z]+' for camel-1.png.
  label_pattern: null
  # A file or folder of new outlines, which the most probable model classifies into predictions.csv.
  predict: null

# The share of each class to train on, or a whole number of outlines a class. The rest are tested.
train: 0.5
# The share of each test outline that is hidden for the second test, in one run at a random place.
hidden: 0.1
# The learning curve also trains on these shares of the training outlines.
curve: [0.0625, 0.125, 0.25, 0.5]

hydra:
  sweeper:
    params:
      family: parts,rigid,logistic
