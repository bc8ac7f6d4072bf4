# What a Hydra launcher sees of a sweep: only the key of each planned job.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

job: ???

hydra:
  output_subdir: null
  sweep:
    dir: ${oc.env:MODELCOMP_LAUNCH_FOLDER}
