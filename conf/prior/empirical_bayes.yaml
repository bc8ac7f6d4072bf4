_target_: modelcomp.EmpiricalBayes
