defaults:
  - _self_
  - experiment: shapes

# The families to compare, from conf/family/EXPERIMENT/. Each experiment lists its defaults under
# hydra.sweeper.params.
family: null
seed: 0
# "family": families are equally likely before the data. "uniform": models are.
model_prior: family
# The run's folder; by default a new one under outputs/. An interrupted run resumes in the same one.
out: null
# Whether another run's results in that folder may be moved aside.
overwrite: false
