# One Slurm array task for each job. Needs the `slurm` extra, and a file system that the nodes share.
defaults:
  - submitit_slurm

timeout_min: 60
cpus_per_task: 1
mem_gb: 4
array_parallelism: 64
